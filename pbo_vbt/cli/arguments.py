"""The flags and exit codes of `pbo-vbt`. Imports nothing heavy, so that --help answers at once."""

import argparse
import inspect
import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from pbo_vbt.errors import OptionError
from pbo_vbt.options import Options

# Python exits with 1 on any crash, even one during import, so no outcome may use it.
PASSED, BAD_INPUT, FAILED = 0, 2, 3

# What a shell needs differently from Python. All else about an option comes from `Options`.
IN_A_SHELL: dict[str, dict[str, Any]] = {
    "by": {
        "action": "append",
        "metavar": "LEVEL",
        "help": "Column level that separates one search from another: its name, or its position from 0. "
        "Repeat for several. By default, assets and windows are found.",
    },
    "screen": {"action": argparse.BooleanOptionalAction},
    "benchmark": {
        "metavar": "COLUMN|FILE",
        "help": "Benchmark for information_ratio and alpha: a column of PATH, which is then no trial, "
        "or a file laid out like PATH.",
    },
}


def parse(argv: Sequence[str] | None) -> tuple[argparse.Namespace, dict[str, Any]]:
    """The arguments, and those of them that are options of `pbo`, checked before any file is read."""
    parser = argparse.ArgumentParser(
        prog="pbo-vbt", description="The Probability of Backtest Overfitting, from the shell."
    )
    audit = parser.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "audit",
        usage="%(prog)s PATH [options]",
        prog="pbo-vbt audit",
        help="audit a search that is saved in a file or a trials store",
        description="Audit a saved search: one row per bar, one column of returns per trial.",
        epilog=f"Exit codes: {PASSED} passed, {FAILED} failed --max-pbo, {BAD_INPUT} bad input, 1 crashed.",
        allow_abbrev=False,
    )
    audit.add_argument("path", metavar="PATH", type=Path, help="A trials store, Parquet, CSV or TSV.")
    _add_output(audit)
    _add_options(audit)
    _add_reading(audit)
    args = parser.parse_args(argv)

    if args.max_pbo is not None and not 0 <= args.max_pbo <= 1:
        raise OptionError(f"--max-pbo takes a probability from 0 to 1, such as 0.2, not {args.max_pbo:g}.")
    if args.pool and args.by:
        raise OptionError("--by separates the columns and --pool joins them. Give one of the two.")
    options = {field.name: getattr(args, field.name) for field in fields(Options)}
    if args.pool:
        options["by"] = False
    elif args.by:
        options["by"] = [int(level) if re.fullmatch(r"-?\d+", level) else level for level in args.by]
    Options(**options)
    return args, options


def in_flags(message: str) -> str:
    """Add to a message of the library how a shell spells the options that it names."""
    spellings = {"by=False": "--pool", "screen=False": "--no-screen", "partial=True": "--partial"}
    spellings |= {"equity.pct_change()": "--equity"}
    spellings |= {f"{name}=": _flag(name) for name in ["time_axis", *(f.name for f in fields(Options))]}
    named = dict.fromkeys(re.findall(rf"\b(?:{'|'.join(map(re.escape, spellings))})", message))
    hints = ", ".join(f"{option} is {spellings[option]}" for option in named)
    return f"{message} (In the shell, {hints}.)" if hints else message


def encoding(name: str) -> str:
    """Check the name of an encoding. argparse puts the name of this function in its message."""
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(name) from None
    return name


def _flag(option: str) -> str:
    return "-S" if option == "S" else "--" + option.replace("_", "-")


def _add_output(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="Print JSON in place of the table.")
    add("--html", metavar="FILE", type=Path, help="Also write a report with figures.")
    add("--max-pbo", metavar="X", type=float, help="Fail unless every group has a PBO of X or less.")


def _add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("audit").add_argument
    described = dict(re.findall(r"^(\w+) : .*\n((?: .*\n?)+)", inspect.getdoc(Options) or "", re.MULTILINE))
    for field in fields(Options):
        kind: Any = (get_args(field.type) or [field.type])[0]
        text = re.sub(r",\s+or a function.*", ".", described.get(field.name, ""), flags=re.DOTALL)
        if kind is bool:
            text = text.replace("False", f"--no-{field.name}")
        elif field.default is not None:
            text += " Default: %(default)s."
        plain = {"type": kind, "metavar": {int: "N", float: "X", str: "NAME"}.get(kind)}
        settings: dict[str, Any] = {"dest": field.name, "default": field.default, "help": text}
        add(_flag(field.name), **settings | IN_A_SHELL.get(field.name, plain))
    add("--pool", action="store_true", help="Score all columns as one search, even over several assets.")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading a file").add_argument
    add("--equity", action="store_true", help="The file holds equity curves, not returns.")
    add("--drop", metavar="NAME", action="append", default=[], help="Leave out columns with this heading.")
    add("--date-format", metavar="FORMAT", help="Such as '%%d/%%m/%%Y', or 'none' to ignore the dates.")
    add("--decimal", choices=[".", ","], metavar="MARK", help="The decimal mark: '.' or ','.")
    add("--header-rows", metavar="N", type=int, help="Rows above the data, with titles but not blank rows.")
    add("--encoding", metavar="NAME", type=encoding, default="utf-8", help="If not UTF-8, such as cp1252.")

    add = parser.add_argument_group("reading a trials store").add_argument
    add("--time-axis", metavar="N", type=int, help="Which set of bars to audit, if the trials have several.")
    add("--partial", action="store_true", help="Audit what there is of an unfinished sweep.")
