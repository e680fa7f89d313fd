"""The fixed text of an exported Gibbs sampler: each family's draw in NumPy, and what those call."""

from __future__ import annotations

# In the table's parameter names. Every parameter arrives with the shape of the plate.
DRAWS = {
    "Normal": "rng.normal(mean, np.sqrt(variance))",
    "Gamma": "rng.gamma(shape, 1 / rate)",
    "InverseGamma": "scale / rng.gamma(shape)",
    "TruncatedNormal": "truncated_normal(rng, location, scale, lower, upper)",
    "GeneralizedInverseGaussian": "generalized_inverse_gaussian(rng, p, a, b)",
    "InverseGaussian": "rng.wald(mean, shape)",
    "Beta": "lower + (upper - lower) * rng.beta(a, b)",
    "BetaPrime": "scale * rng.gamma(a) / rng.gamma(b)",
    "LogNormal": "rng.lognormal(log_mean, np.sqrt(log_variance))",
    "StudentT": "location + scale * rng.standard_t(df)",
    "Laplace": "rng.laplace(location, scale)",
    "Uniform": "rng.uniform(lower, upper)",
    "Pareto": "scale * (1 + rng.pareto(shape))",
    "Weibull": "scale * rng.weibull(shape)",
    "VonMises": "lower + (rng.vonmises(location, concentration) - lower) % (2 * np.pi)",
    "Poisson": "rng.poisson(rate)",
    "Binomial": "rng.binomial(np.int64(n), p)",
    "NegativeBinomial": "rng.negative_binomial(successes, p)",
    "Enumerated": "np.int64(first) + categorical(rng, log_weights)",
    "MultivariateNormal": "multivariate_normal(rng, mean, covariance)",
    "Dirichlet": "dirichlet(rng, concentration)",
    "Multinomial": "rng.multinomial(np.int64(n), p)",
    "Wishart": "wishart(rng, df, scale)",
    "InverseWishart": "np.linalg.inv(wishart(rng, df, np.linalg.inv(scale)))",
}

HELPERS = {
    "categorical": '''
def categorical(rng, log_weights):
    """The largest of the log weights, once Gumbel noise is added."""
    return np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=-1)
''',
    "generalized_inverse_gaussian": '''
def generalized_inverse_gaussian(rng, p, a, b):
    """Where a or b is 0, it is an inverse Gamma or a Gamma."""
    edge, gamma = a * b == 0, rng.gamma(np.abs(p))
    inside = stats.geninvgauss.rvs(p, np.where(edge, 1, np.sqrt(a * b)), random_state=rng)
    return np.where(edge, np.where(a == 0, b / (2 * gamma), 2 * gamma / a), inside * np.sqrt(b / a))
''',
    "truncated_normal": '''
def truncated_normal(rng, location, scale, lower, upper):
    """By the inverse of the log of the nearer tail, which holds however far out the bounds lie."""
    a, b = (lower - location) / scale, (upper - location) / scale
    flip = a > -b
    a, b = np.where(flip, -b, a), np.where(flip, -a, b)
    u = rng.random(a.shape)
    level = np.logaddexp(special.log_ndtr(a) + np.log1p(-u), special.log_ndtr(b) + np.log(u))
    return location + scale * np.where(flip, -1, 1) * special.ndtri_exp(level)
''',
    "multivariate_normal": '''
def multivariate_normal(rng, mean, covariance):
    """In standard units, so that no scale is lost in the round-off of a larger one."""
    sd = np.sqrt(np.einsum("...ii->...i", covariance))
    variances, directions = np.linalg.eigh(covariance / sd[..., None] / sd[..., None, :])
    noise = np.sqrt(variances.clip(0)) * rng.standard_normal(mean.shape)
    return mean + sd * (directions @ noise[..., None])[..., 0]
''',
    "dirichlet": '''
def dirichlet(rng, concentration):
    """In logs, since Gamma draws of a small shape underflow."""
    logs = np.log(rng.gamma(concentration + 1)) - rng.exponential(1 / concentration)
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True)) + 1e-150
    return weights / weights.sum(axis=-1, keepdims=True)
''',
    "wishart": '''
def wishart(rng, df, scale):
    """By Bartlett's decomposition."""
    side = scale.shape[-1]
    lengths = np.sqrt(rng.chisquare(np.asarray(df)[..., None] - np.arange(side)))
    triangle = np.tril(rng.standard_normal(scale.shape), -1) + lengths[..., None] * np.eye(side)
    root = np.linalg.cholesky(scale) @ triangle
    return root @ np.swapaxes(root, -1, -2)
''',
    "slice_update": '''
def slice_update(rng, log_density, value, whole=False):
    """Slice sampling of each element in turn, from a bracket of random width (Neal, 2003)."""
    value = np.array(value, dtype=float)
    for at in np.ndindex(value.shape):

        def height(x):
            value[at] = np.floor(x) if whole else x
            return log_density(value)

        here = value[at] + whole * rng.random()
        level, width = height(here) - rng.exponential(), 10 ** rng.uniform(-1, 4)
        left = here - width * rng.random()
        right = left + width
        for _ in range(200):
            x = rng.uniform(left, right)
            if height(x) > level:
                break
            left, right = (x, right) if x < here else (left, x)
        else:
            height(here)
    return value.astype(int) if whole else value
''',
}

DRIVER = '''
def sample(data=None, draws=1000, warmup=500, seed=None, start=None):
    """One chain: a dict with an array of shape (draws, ...) for each variable."""
    rng = np.random.default_rng(seed)
    known = {{name: np.asarray(value) for name, value in {{**DEFAULTS, **(data or {{}})}}.items()}}
    if missing := [name for name in NEEDED if name not in known]:
        raise ValueError(f"data has no value for {{missing}}")
    {sizes}
    {start}
    known.update({{name: np.array(value) for name, value in (start or {{}}).items()}})
    kept = {{name: [] for name in UPDATES}}
    with np.errstate(all="ignore"):
        for sweep in range(warmup + draws):
            for name, update in UPDATES.items():
                known[name] = update(rng, known)
                if sweep >= warmup:
                    kept[name].append(known[name])
    return {{name: np.array(values) for name, values in kept.items()}}
'''
