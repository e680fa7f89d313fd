"""The entry point: run one command, and turn what goes wrong into a message and a status."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from symderive.cli.arguments import build_parser
from symderive.core.errors import SymderiveError

BAD_INPUT, INTERRUPTED = 2, 130
_HOMES = {"derive": "derive", "check": "check"}
# argparse would take the formula -x^2/2 for an option. With a space in it, it does not.
_NEGATED_FORMULA = re.compile(r"-(?!-|[hoj]$|j\d+$)")


def main(arguments: Sequence[str] | None = None) -> int:
    typed = sys.argv[1:] if arguments is None else arguments
    spaced = [f"{each} " if _NEGATED_FORMULA.match(each) else each for each in typed]
    options = build_parser().parse_args(spaced)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    home = import_module(f"symderive.cli.{_HOMES.get(options.command, 'commands')}")
    try:
        return int(getattr(home, options.command)(options))
    except SymderiveError as error:
        print(f"symderive: {error}", file=sys.stderr)
    except MemoryError:
        print("symderive: This needs more memory than there is.", file=sys.stderr)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python would otherwise complain again as it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return BAD_INPUT
