"""The command line's grammar. It uses argparse, which keeps ``--help`` instant."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError

from symderive import __version__

_FORMATS = ("text", "json", "latex", "markdown")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _output(parser: ArgumentParser, formats: tuple[str, ...] = _FORMATS) -> None:
    parser.add_argument("--format", choices=formats, default="text", help="default: text")
    parser.add_argument("-o", "--output", metavar="FILE", help="write here, if the run succeeds")


def _model(parser: ArgumentParser, what: str = "a density") -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=f"a model file, or {what} with --over")
    add("--over", metavar="NAMES", help='the variables of a formula, as in "x > 0, y"')
    add("--where", metavar="NAMES", help='its parameters, as in "a > 0"')
    add("--log", action="store_true", help="the formula is a log density")
    add("--data", metavar="FILE", action="append", default=[], help="CSV or JSON; may be repeated")
    add("--set", metavar="NAME=VALUE", action="append", default=[], help='values: "a=2, b=0.5"')


def _derive(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _model(parser)
    add("--gradient", action="store_true", help="of the log density")
    add("--hessian", action="store_true", help="of the log density")
    add("--conditional", metavar="NAME", action="append", default=[], help="may be repeated")
    add("--marginal", metavar="NAMES", action="append", default=[], help="the variables to keep")
    add("--integrate", metavar="NAMES", action="append", default=[], help="the variables to remove")
    add("--steps", action="store_true", help="show each derivation")
    add("--verify", action="store_true", help="ask the independent checker about each result")
    _output(parser)


def _check(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", metavar="FILE", nargs="+", help="Markdown, .tex or .ipynb files, or folders")
    add("--root", metavar="FOLDER", help=r"how far \input may reach (default: the repository)")
    add("--reasons", action="store_true", help="list what was not read or not decided, and why")
    add("-j", "--jobs", type=_positive, metavar="N", help="processes (default: one for each core)")
    _output(parser, ("text", "json", "github", "html"))


def _code(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _model(parser)
    add("--target", choices=("numpy", "c", "jax", "torch"), default="numpy", help="default: numpy")
    add("--formula", action="store_true", help="generate the formula as it stands, not its log")
    add("--gibbs", action="store_true", help="generate a Gibbs sampler in NumPy")
    _output(parser, ("text", "json"))


def _fit(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _model(parser)
    add("--start", metavar="NAME=VALUE", action="append", default=[], help="where to search from")
    add("--curvature", choices=("observed", "expected"), default="observed")
    _output(parser)


def _sample(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _model(parser)
    add("--draws", type=_positive, default=1000, metavar="N", help="in each chain (default: 1000)")
    add("--chains", type=_positive, default=4, metavar="N", help="default: 4")
    add("--seed", type=int, metavar="N")
    add("--method", choices=("auto", "gibbs", "slice", "hmc", "nuts"), default="auto")
    add("--save", metavar="FILE", help="keep the draws")
    _output(parser)


def _audit(parser: ArgumentParser) -> None:
    add = parser.add_argument
    _model(parser)
    add("--formula", action="store_true", help="audit the formula as it stands, not its log")
    add("--at", metavar="NAME=VALUE", action="append", required=True, help='"x=1, y=0.5"')
    add("--dtype", choices=("float64", "float32"), default="float64")
    _output(parser)


_COMMANDS = {
    "derive": (_derive, "gradient, Hessian, conditionals and marginals of a density"),
    "check": (_check, "check the derivations in documents, step by step"),
    "code": (_code, "standalone source for a log density and its derivatives"),
    "fit": (_fit, "the mode and its Laplace approximation"),
    "sample": (_sample, "draw from a density and summarise the draws"),
    "audit": (_audit, "the errors of finite differences and of generated code at a point"),
}


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "symderive",
        description="Derive, check and compile the calculus of probability densities.",
        epilog="Exit status: 0 fine, 1 something is refuted, 2 bad input.",
    )
    parser.add_argument("--version", action="version", version=f"symderive {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (declare, summary) in _COMMANDS.items():
        declare(commands.add_parser(name, help=summary, description=summary))
    return parser
