"""The verbs of mint-ros, one module each.

A verb's module has a docstring (a summary line, then an example), `add_arguments(parser)` and `run(arguments)`, which
returns the exit code. All are imported for `--help`, so each keeps its slow imports inside `run`.
"""

import argparse
import importlib
import io
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

from mint_ros.errors import InputError
from mint_ros.nodes.shutdown_signal import BAD_INPUT, INTERRUPTED


class Parser(argparse.ArgumentParser):
    """An argument parser that raises InputError, so that an invalid argument is reported like other invalid input."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the verb selected by `argv`, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a character that the locale cannot encode must not raise
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        argv = sys.argv[1:] if argv is None else argv
        arguments = _build_parser(argv[0] if argv else None).parse_args(argv)
        return arguments.run(arguments)
    except InputError as error:
        print(f"mint-ros: {error}", file=sys.stderr)
        return BAD_INPUT
    except ModuleNotFoundError as error:
        print(f"mint-ros: {error.name} is not installed. `mint-ros doctor` says how to get it", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


def _build_parser(selected_verb: str | None) -> Parser:
    """Return a parser that lists every verb, but has the arguments of `selected_verb` only, to start quickly."""
    parser = Parser(prog="mint-ros", description="A search-and-rescue drone that asks only the questions that matter.")
    subparsers = parser.add_subparsers(required=True, metavar="VERB")
    for name in (
        module_info.name for module_info in pkgutil.iter_modules(__path__) if not module_info.name.startswith("_")
    ):
        module = importlib.import_module(f"{__name__}.{name}")
        docstring = module.__doc__ or ""
        verb = name.replace("_", "-")
        subparser = subparsers.add_parser(
            verb,
            help=docstring.partition("\n")[0],
            description=docstring,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if verb == selected_verb:
            module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    return parser
