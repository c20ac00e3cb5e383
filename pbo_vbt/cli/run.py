"""Carry out `pbo-vbt audit`: read, score, print, and decide the exit code."""

import json
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from pbo_vbt.audit import pbo
from pbo_vbt.cli.arguments import FAILED, PASSED
from pbo_vbt.display.table import as_text
from pbo_vbt.errors import OptionError
from pbo_vbt.files import read
from pbo_vbt.reports import GroupedResult, PBOResult
from pbo_vbt.results.verdict import SENTENCES


def audit(args: Namespace, options: dict[str, Any]) -> int:
    if unknown := set(args.verdicts or ()) - SENTENCES.keys():
        raise OptionError(f"--verdict {min(unknown)} is no verdict. The codes are {', '.join(SENTENCES)}.")
    if args.html:
        _check_destination(args.html, args.path)
    source = _source(args, options)
    result = pbo(source, **options)
    replay = None
    if args.walk_forward:
        train, test = args.walk_forward
        replay = result.walk_forward(train=train, test=test, switch_cost=args.switch_cost)
    if args.html:
        result.to_html(args.html, title=args.title, notes=args.notes)

    gate = _gate(result, args.max_pbo, args.verdicts)
    if args.json:
        figures = result.to_dict() | ({} if replay is None else {"walk_forward": replay.to_dict()})
        _print(json.dumps(figures | {"gate": gate}, indent=2, allow_nan=False))
    else:
        answer = _all_rows(result) if args.stats else str(result).replace("stats()", "--stats")
        _print(answer if replay is None else f"{answer}\n\n{replay}")
    if gate is None:
        return PASSED
    flags = [] if args.max_pbo is None else [f"--max-pbo {args.max_pbo:g}"]
    flags += [f"--verdict {code}" for code in args.verdicts or ()]
    outcome = f"{'Passed' if gate['passed'] else 'Failed'} {' '.join(flags)}."
    print(outcome, *gate["failures"], sep="\n  ", file=sys.stderr)
    return PASSED if gate["passed"] else FAILED


def _print(text: str) -> None:
    """A reader that stops early, as `head` does, must not change the exit code."""
    try:
        print(text, flush=True)
    except BrokenPipeError:  # Python flushes again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _source(args: Namespace, options: dict[str, Any]) -> Any:
    """What to audit. The name of a benchmark in `options` is replaced by its returns."""
    spelling = {name: getattr(args, name) for name in ("equity", "date_format", "decimal", "encoding")}
    layout = {name: getattr(args, name) for name in ("drop", "header_rows", "sheet")}
    benchmark = options.get("benchmark")
    if benchmark and Path(benchmark).is_file():
        options["benchmark"] = read(benchmark, **spelling).squeeze(axis=1)
    elif benchmark:
        layout["benchmark"] = options.pop("benchmark")
    if not (args.path / "store.json").exists():
        return read(sys.stdin.buffer if args.path == Path("-") else args.path, **spelling, **layout)
    if args.equity or any(layout.values()):
        raise OptionError(
            f"{args.path} is a trials store. Leave out the flags for files, and give a benchmark as a file."
        )
    from pbo_vbt.trials import Trials

    return Trials(args.path).to_matrix(time_axis=args.time_axis, partial=args.partial)


def _check_destination(html: Path, source: Path) -> None:
    if html.resolve() == source.resolve():
        raise OptionError(f"--html {html} would overwrite the search itself. Name another file.")
    if html.is_dir() or not html.parent.is_dir():
        raise OptionError(f"--html {html} cannot be written. Name a file in a folder that exists.")


def _all_rows(result: PBOResult | GroupedResult) -> str:
    if isinstance(result, GroupedResult):
        tables = {group: _all_rows(scored) for group, scored in result.items()} | result.errors
        return "\n\n".join(f"{result.name(group)}\n{table}" for group, table in tables.items())
    return as_text(result.table())


def _gate(result: PBOResult | GroupedResult, limit: float | None, verdicts: list[str] | None) -> dict | None:
    if limit is None and not verdicts:
        return None
    failures = _failures(result, limit, verdicts)
    return {"max_pbo": limit, "verdicts": verdicts, "passed": not failures, "failures": failures}


def _failures(
    result: PBOResult | GroupedResult, limit: float | None, verdicts: list[str] | None
) -> list[str]:
    """Why the search does not pass. A group that has no result has not shown that it does."""
    if isinstance(result, GroupedResult):
        failed = [(group, why) for group, each in result.items() for why in _failures(each, limit, verdicts)]
        unscored = [(group, f"not scored. {why}") for group, why in result.errors.items()]
        return [f"{result.name(group)}: {why}" for group, why in failed + unscored]
    failures = []
    if limit is not None and not result.pbo <= limit:
        failures.append(
            "The trials are adaptive, so there is no PBO." if result.adaptive else f"PBO is {result.pbo:.4g}."
        )
    if verdicts and result.verdict.code not in verdicts:
        failures.append(f"The verdict is {result.verdict.code}.")
    return failures
