"""The flags and exit codes of `pbo-vbt`. Imports nothing heavy, so that --help answers at once."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from pbo_vbt.errors import OptionError
from pbo_vbt.options import Options
from pbo_vbt.version import __version__

# Python exits with 1 on any crash, even one during import, so no outcome may use it.
PASSED, BAD_INPUT, FAILED = 0, 2, 3

# What the library's messages tell a Python user to write, and the flag that does the same.
FLAGS = {
    "by=False": "--pool",
    "screen=False": "--no-screen",
    "partial=True": "--partial",
    "equity.pct_change()": "--equity (or --drop NAME, for a column that is no trial)",
    "benchmark=": "--benchmark",
    "across=": "--across",
    "require=": "--require",
    "select=": "--select",
    "holdout=": "--holdout",
    "adaptive=False": "--no-adaptive",
    "metric=": "--metric",
    "periods_per_year=": "--periods-per-year",
    "risk_free=": "--risk-free",
    "embargo=": "--embargo",
    "max_splits=": "--max-splits",
    "n_trials=": "--n-trials",
    "time_axis=": "--time-axis",
}
# The options of `read`. Its messages stay true with the flag in place of the keyword.
READING_FLAGS = {
    "equity=True": "--equity",
    "drop=": "--drop ",
    "date_format=": "--date-format ",
    "decimal=": "--decimal ",
    "header_rows=": "--header-rows ",
    "sheet=": "--sheet ",
    "encoding=": "--encoding ",
}


def parse(argv: Sequence[str] | None) -> tuple[argparse.Namespace, dict[str, Any]]:
    """The arguments, and those of them that are options of `pbo`, checked before any file is read."""
    parser = argparse.ArgumentParser(
        prog="pbo-vbt", description="The Probability of Backtest Overfitting, from the shell."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    audit = parser.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "audit",
        usage="%(prog)s PATH [options]",
        prog="pbo-vbt audit",
        help="audit a search that is saved in a file or a trials store",
        description="Audit a saved search: one row per bar, one column of returns per trial.",
        epilog=f"Exit codes: {PASSED} passed, {FAILED} failed a gate, {BAD_INPUT} bad input, 1 crashed.",
        allow_abbrev=False,
    )
    audit.add_argument(
        "path",
        metavar="PATH",
        type=Path,
        help="A CSV, Parquet or xlsx file, a folder of them, a trials store, or - for standard input.",
    )
    _add_output(audit)
    _add_options(audit)
    _add_reading(audit)
    args = parser.parse_args(argv)

    if args.max_pbo is not None and not 0 <= args.max_pbo <= 1:
        raise OptionError(f"--max-pbo takes a probability from 0 to 1, such as 0.2, not {args.max_pbo:g}.")
    if (args.title or args.notes) and not args.html:
        raise OptionError("--title and --notes go into the report. Name its file with --html FILE.")
    if args.switch_cost is not None and not args.walk_forward:
        raise OptionError("--switch-cost is charged in a walk-forward. Add --walk-forward TRAIN TEST.")
    # An option without its flag is left out, so that the library's default holds.
    options = {field.name: getattr(args, field.name) for field in fields(Options) if field.name in args}
    if args.pool:
        if "by" in options:
            raise OptionError("--by separates the columns and --pool joins them. Give one of the two.")
        options["by"] = False
    if "require" in options:
        options["require"] = dict(options["require"])
    Options(**options)
    return args, options


def with_flags(message: str) -> str:
    """Add to a message of the library how a shell spells the options that it names."""
    for option, flag in READING_FLAGS.items():
        message = message.replace(option, flag)
    hints = ", ".join(f"{option} is {flag}" for option, flag in FLAGS.items() if option in message)
    return f"{message} (In the shell, {hints}.)" if hints else message


def number_or_name(text: str) -> int | str:
    return int(text) if text.removeprefix("-").isdecimal() else text


def bound(text: str) -> tuple[str, float]:
    name, _, least = text.partition("=")
    try:
        return name.strip(), float(least)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is no bound such as max_drawdown=-0.2") from None


def holdout(text: str) -> int | float | str:
    """A number of rows, a share, or a date whose day and month cannot be swapped."""
    if text[:4].isdecimal() and text[4:5] == "-":
        return text
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"give a date such as 2023-01-31, rows or a share, not {text!r}"
        ) from None


def _add_output(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="Print JSON in place of the short answer.")
    add("--stats", action="store_true", help="Print every figure in place of the short answer.")
    add("--html", metavar="FILE", type=Path, help="Also write a report with figures.")
    add("--title", metavar="TEXT", help="The title of that report.")
    add("--notes", metavar="TEXT", help="Your own words for that report.")
    add(
        "--walk-forward",
        nargs=2,
        metavar=("TRAIN", "TEST"),
        type=number_or_name,
        help="Also replay the choice on rolling windows: spans such as 3Y 6M, or numbers of rows.",
    )
    add("--switch-cost", metavar="X", type=float, help="The return that it loses at each change of trial.")

    add = parser.add_argument_group("gates").add_argument
    add("--max-pbo", metavar="X", type=float, help="Fail unless every group has a PBO of X or less.")
    add(
        "--verdict",
        dest="verdicts",
        metavar="CODE",
        action="append",
        help="Fail unless every group has this verdict, such as holds_up. Repeat to allow several.",
    )


def _add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("audit", argument_default=argparse.SUPPRESS).add_argument
    add("-S", metavar="N", type=int, help=f"Blocks that the rows are cut into: even. Default: {Options.S}.")
    add(
        "--metric",
        metavar="NAME",
        help="What the search selected on: sharpe (the default), sortino, omega, mean, total_return, psr, "
        "annualized_return, information_ratio, alpha, max_drawdown or calmar.",
    )
    add(
        "--by",
        metavar="LEVEL",
        type=number_or_name,
        action="append",
        help="Column level that separates one search from another: its name, or its position from 0. "
        "Repeat for several. By default, assets and windows are found.",
    )
    add("--pool", action="store_true", default=False, help="Score all columns as one search.")
    add(
        "--screen",
        action=argparse.BooleanOptionalAction,
        help="Set aside idle and duplicate trials and idle rows (the default), or score all as given.",
    )
    add("--periods-per-year", metavar="X", type=float, help="Rows in a year. By default, from the dates.")
    add("--risk-free", metavar="X", type=float, help="Risk-free return per row.")
    add(
        "--benchmark",
        metavar="COLUMN|FILE",
        help="The returns that an edge has to beat: a column of PATH, which is then no trial, or a file. "
        "By default, a column headed 'benchmark', or else holding the asset.",
    )
    add("--no-benchmark", dest="benchmark", action="store_false", help="Measure the edge against cash.")
    add("--embargo", metavar="N", type=int, help="Rows left out at the start of every block.")
    add("--max-splits", metavar="N", type=int, help="Score a seeded sample of at most this many splits.")
    add("--n-trials", metavar="N", type=int, help="Trials tried in all, with those that were not kept.")
    add("--seed", metavar="N", type=int, help="Seed for sampled splits and for the comparison with luck.")

    add = parser.add_argument_group(
        "how the winner was chosen", argument_default=argparse.SUPPRESS
    ).add_argument
    add(
        "--across",
        metavar="LEVEL",
        type=number_or_name,
        action="append",
        help="One parameter set for all the assets in this column level, by its mean score on them.",
    )
    add(
        "--require",
        metavar="NAME=VALUE",
        type=bound,
        action="append",
        help="A lower bound that the winner must meet, such as max_drawdown=-0.2. Repeat for several.",
    )
    add(
        "--select",
        choices=["best", "plateau"],
        help="The highest score (the default), or the highest mean over a trial and its neighbours.",
    )
    add(
        "--holdout",
        metavar="DATE|ROWS|SHARE",
        type=holdout,
        help="Leave out the last rows and score the winner on them, such as 2023-01-01, 250 or 0.2.",
    )
    add(
        "--adaptive",
        action=argparse.BooleanOptionalAction,
        help="The trials were proposed from scores over these same rows. By default, what a store recorded.",
    )


def _add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading a file").add_argument
    add("--equity", action="store_true", help="The file holds equity curves, not returns.")
    add("--drop", metavar="NAME", action="append", default=[], help="Leave out columns with this heading.")
    add("--date-format", metavar="FORMAT", help="Such as '%%d/%%m/%%Y', or 'none' to ignore the dates.")
    add("--decimal", choices=[".", ","], metavar="MARK", help="The decimal mark: '.' or ','.")
    add("--header-rows", metavar="N", type=int, help="Rows above the data, with titles but not blank rows.")
    add("--sheet", metavar="NAME", help="The sheet of a workbook that has several tables.")
    add("--encoding", metavar="NAME", default="utf-8", help="If not UTF-8, such as cp1252.")

    add = parser.add_argument_group("reading a trials store").add_argument
    add("--time-axis", metavar="N", type=int, help="Which set of bars to audit, if the trials have several.")
    add("--partial", action="store_true", help="Audit what there is of an unfinished sweep.")
