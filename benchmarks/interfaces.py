"""Every public function and command, on a small input and on one ten times its size.

    python benchmarks/interfaces.py [name ...]

Each figure is the wall time of one call on an input that has not been seen, after a first call on
another has loaded the libraries. Commands are whole processes, the best of three.
"""

import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import symderive as sd

FOLDER = Path(tempfile.mkdtemp())
UNSEEN = itertools.count(2)


def chain(scale):
    """A coupled log density in 3 * scale variables, different on each call."""
    count, weight = 3 * scale, next(UNSEEN)
    links = (f"(x{k} - x{k - 1})^2/{weight + k} + x{k}^2" for k in range(1, count))
    over = ", ".join(f"x{k}" for k in range(count))
    return sd.Density(log=f"-x0^2 - ({' + '.join(links)})", over=over)


def regression():
    return sd.model(f"""
        over b[k], s > 0
        b[k] ~ Normal(0, sd={next(UNSEEN)})
        s ~ HalfCauchy(2)
        y ~ StudentT(4, X @ b, s)
    """)


def rows(scale):
    rng = np.random.default_rng(scale)
    X = rng.normal(size=(2000 * scale, 4))
    return {"X": X, "y": X @ [1, -2, 0, 3] + rng.standard_t(4, len(X))}


def table(scale):
    data, path = rows(scale), FOLDER / f"{scale}.csv"
    columns = np.column_stack([data["X"], data["y"]])
    np.savetxt(path, columns, "%.6f", ",", header="X1,X2,X3,X4,y", comments="")
    return path


def notes(scale):
    start, path = next(UNSEEN) * 1000, FOLDER / f"{scale}.md"
    steps = (
        rf"$$\frac{{d}}{{dx}} (x + {k})^2 = 2 (x + {k}) = 2x + {2 * k}$$"
        for k in range(start, start + 10 * scale)
    )
    path.write_text("\n\nNext,\n\n".join(steps))
    return path


def claim(scale):
    terms = range(start := next(UNSEEN), start + 3 * scale)
    left, right = (" + ".join(f.format(k) for k in terms) for f in ("sin({0} x)", "{0} cos({0} x)"))
    return f"diff({left}, x) = {right}"


def bowl(x):
    return -np.sum(np.cosh(x - 1) + 0.1 * x * np.roll(x, 1))


def bowl_slope(x):
    return -np.sinh(x - 1) - 0.1 * (np.roll(x, 1) + np.roll(x, -1))


def point(scale):
    return np.linspace(0.3, 0.9, 3 * scale)


def fitted(scale):
    return regression().given(rows(scale))


def at_zero(density):
    return dict.fromkeys(density.variables, 0.1)


# The input at a scale, and what is timed on it.
FUNCTIONS = {
    "Density": (int, chain),
    "gradient": (chain, lambda f: f.log.gradient()),
    "hessian": (chain, lambda f: f.log.hessian()),
    "taylor": (chain, lambda f: f.log.taylor()),
    "verify": (lambda scale: chain(scale).log.gradient(), lambda slope: slope.verify()),
    "complete_square": (chain, lambda f: f.log.complete_square("x1")),
    "conditional": (chain, lambda f: f.conditional("x1")),
    "marginal": (chain, lambda f: f.marginal("x0")),
    "normalize": (chain, lambda f: f.normalize()),
    "variance": (chain, lambda f: f.variance("x1")),
    "is_proper": (chain, lambda f: f.is_proper()),
    "change_variables": (chain, lambda f: f.change_variables(u="exp(x0)")),
    "source": (chain, lambda f: f.log.source("c")),
    "compile": (chain, lambda f: f.log.compile().hessian(np.zeros(len(f.variables)))),
    "gibbs_source": (chain, lambda f: f.gibbs_source()),
    "audit": (chain, lambda f: sd.audit(f, at_zero(f))),
    "given (arrays)": (rows, lambda data: regression().given(data)),
    "given (CSV)": (table, lambda path: regression().given(path)),
    "mode": (fitted, lambda f: f.mode()),
    "Density.laplace": (fitted, lambda f: f.laplace()),
    "sample": (fitted, lambda f: f.sample(seed=1)),
    "check": (claim, sd.check),
    "check_document": (notes, sd.check_document),
    "numeric.gradient": (point, lambda x: sd.numeric.gradient(bowl, x)),
    "numeric.hessian": (point, lambda x: sd.numeric.hessian(bowl, x)),
    "check_gradient": (point, lambda x: sd.check_gradient(bowl, bowl_slope, x)),
    "sd.laplace": (point, lambda x: sd.laplace(bowl, x)),
}


def formula_arguments(scale):
    density = chain(scale)
    return [str(density.log), "--log", "--over", ",".join(density.variables)]


def data_arguments(scale):
    model = FOLDER / "line.model"
    model.write_text("over b[k], s > 0\ny ~ StudentT(4, X @ b, s)")
    return [model, "--data", table(scale)]


def audit_arguments(scale):
    return [*formula_arguments(scale), "--at", ",".join(f"x{k}=0.1" for k in range(3 * scale))]


COMMANDS = {
    "derive": formula_arguments,
    "code": formula_arguments,
    "audit": audit_arguments,
    "check": lambda scale: [notes(scale)],
    "fit": data_arguments,
    "sample": data_arguments,
}
LECTURE = Path(__file__).parents[1] / "examples" / "lecture.model"
STARTS = {
    "import symderive": ["-c", "import symderive"],
    "import sympy, numpy": ["-c", "import sympy, numpy"],
    "symderive --help": ["-m", "symderive", "--help"],
    "symderive derive lecture.model": ["-m", "symderive", "derive", LECTURE],
}


def seconds(work, argument):
    started = time.perf_counter()
    work(argument)
    return time.perf_counter() - started


def process_seconds(arguments):
    def run(command):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    return min(seconds(run, [sys.executable, *arguments]) for _ in range(3))


def report(name, *times):
    print(f"| `{name}` | " + " | ".join(f"{1e3 * each:,.0f}" for each in times) + " |", flush=True)


def main(chosen):
    print("| Milliseconds | Small | Ten times |\n|---|--:|--:|")
    for name, (make, work) in FUNCTIONS.items():
        if not chosen or name in chosen:
            report(name, *[seconds(work, make(scale)) for scale in (1, 1, 10)][1:])
    for name, arguments in COMMANDS.items():
        if not chosen or f"symderive {name}" in chosen:
            runs = (["-m", "symderive", name, *arguments(scale)] for scale in (1, 10))
            report(f"symderive {name}", *map(process_seconds, runs))
    for name, arguments in STARTS.items():
        if not chosen or name in chosen:
            report(name, process_seconds(arguments))


if __name__ == "__main__":
    main(sys.argv[1:])
