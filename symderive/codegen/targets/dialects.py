"""What differs between NumPy, JAX and PyTorch, and the helpers that their modules may carry."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """`imports` are by the module's name in the code, and `helpers` by the function's."""

    name: str
    xp: str
    imports: dict[str, str]
    helpers: dict[str, str]
    setup: str = ""
    real: str = "_real"
    # For functions with an idle branch, whose overflows are no one's concern.
    quiet: str = ""
    add_to: str = "out[{at}] += {value}"
    vecdot: str = "{xp}.vecdot"
    einsum_options: str = ""
    # Recipes that are written in place, so that they share their exponentials.
    inlined: tuple[str, ...] = ("logsumexp",)
    is_differentiated: bool = True


_TAKE = '''
def _take(array, index, rank):
    """Entries along the last axis of `array`, at an index with `rank` axes of its own."""
    array = array.reshape(array.shape[:-1] + (1,) * rank + array.shape[-1:])
    shape = {xp}.broadcast_shapes(array.shape[:-1], index.shape)
    array = {xp}.broadcast_to(array, shape + array.shape[-1:])
    return {xp}.{take}(array, {xp}.broadcast_to(index, shape)[..., None], -1)[..., 0]
'''
_SCATTER = '''
def _scatter(values, positions, rank, shape):
    """The last `rank` axes of `values`, added up at flat `positions` in an array of `shape`."""
    values, positions = {xp}.{broadcast}(values, positions)
    kept = values.shape[: values.ndim - rank]
    rows, length = math.prod(kept), math.prod(shape)
    flat = positions + length * {xp}.arange(rows).reshape(kept + (1,) * rank)
    values, flat = values.ravel(), flat.ravel()
    return {collect}.reshape(kept + shape)
'''
_STACK = """
def _stack(batch, shape, entries):
    entries = [{xp}.broadcast_to(_real(entry), batch) for entry in entries]
    return {xp}.stack(entries, -1).reshape(batch + shape)
"""
_MIRROR = '''
def _mirror(matrix):
    """The symmetric matrix with this upper triangle."""
    at = {xp}.arange(matrix.shape[-1])
    return {xp}.where(at[:, None] <= at, matrix, matrix.mT)
'''
_CONVERT = """
def {name}(x):
    return {converted}
"""


def _helpers(xp: str, real: str, whole: str, inverse: str, **words: str) -> dict[str, str]:
    shared = {"_take": _TAKE, "_scatter": _SCATTER, "_stack": _STACK, "_mirror": _MIRROR}
    converters = {"_real": real, "_whole": whole, "_inverse": inverse}
    return {
        **{name: _CONVERT.format(name=name, converted=text) for name, text in converters.items()},
        **{name: text.format(xp=xp, **words) for name, text in shared.items()},
    }


_NUMPY_STACK = """
def _stack(batch, shape, entries):
    if not batch:
        return np.array(entries, np.float64).reshape(shape)
    out = np.empty((len(entries), *batch))
    for at, entry in enumerate(entries):
        out[at] = entry
    return np.moveaxis(out, 0, -1).reshape(batch + shape)
"""
_NUMPY_INVERSE = '''
def _inverse(x):
    """The inverse, which is NaN for a singular matrix."""
    try:
        return np.linalg.inv(x)
    except np.linalg.LinAlgError:
        singular = np.linalg.slogdet(x).sign == 0
        return np.linalg.inv(np.where(singular[..., None, None], np.nan, x))
'''

NUMPY = Dialect(
    "numpy",
    "np",
    {"math": "import math", "np": "import numpy as np", "special": "from scipy import special"},
    _helpers(
        "np",
        "",
        "np.asarray(x, np.int64)",
        "",
        take="take_along_axis",
        broadcast="broadcast_arrays",
        collect="np.bincount(flat, values, rows * length)",
    )
    | {"_stack": _NUMPY_STACK, "_inverse": _NUMPY_INVERSE},
    real="np.float64",
    quiet='@np.errstate(all="ignore")\n',
    einsum_options=", optimize=True",
    inlined=(
        "logsumexp",
        "share",
        "softplus",
        "sigmoid",
        "sigmoid_slope",
        "logit_likelihood",
        "logit_residual",
        "fixed",
    ),
    is_differentiated=False,
)
JAX = Dialect(
    "jax",
    "jnp",
    {
        "math": "import math",
        "jax": "import jax",
        "jnp": "import jax.numpy as jnp",
        "special": "from jax.scipy import special",
    },
    _helpers(
        "jnp",
        "jnp.asarray(x, jnp.float64)",
        "jnp.asarray(x, jnp.int64)",
        "jnp.linalg.inv(x)",
        take="take_along_axis",
        broadcast="broadcast_arrays",
        collect="jnp.zeros(rows * length).at[flat].add(values)",
    ),
    setup='jax.config.update("jax_enable_x64", True)  # or JAX would round to float32',
    add_to="out = out.at[{at}].add({value})",
)
TORCH = Dialect(
    "torch",
    "torch",
    {"math": "import math", "torch": "import torch"},
    _helpers(
        "torch",
        "torch.as_tensor(x, dtype=torch.float64)",
        "torch.as_tensor(x, dtype=torch.int64)",
        "torch.linalg.inv_ex(x).inverse",
        take="take_along_dim",
        broadcast="broadcast_tensors",
        collect="values.new_zeros(rows * length).index_add(0, flat, values)",
    ),
    vecdot="torch.linalg.vecdot",
)
DIALECTS = {each.name: each for each in (NUMPY, JAX, TORCH)}
