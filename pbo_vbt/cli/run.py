"""Carry out `pbo-vbt audit`: read, score, print, and decide the exit code."""

import json
import sys
from argparse import Namespace
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from pbo_vbt.audit import pbo
from pbo_vbt.cli.arguments import FAILED, PASSED
from pbo_vbt.errors import OptionError
from pbo_vbt.files import Reading, read_search
from pbo_vbt.inputs.sources import to_matrix
from pbo_vbt.reports import GroupedResult, PBOResult


def audit(args: Namespace, options: dict[str, Any]) -> int:
    if args.html:
        _check_destination(args.html, args.path)
    reading = Reading(**{field.name: getattr(args, field.name) for field in fields(Reading)})
    source, benchmark = read_search(args.path, reading, args.benchmark)
    if args.equity:
        source = replace(to_matrix(source, screen=False), ruined=(source.to_numpy() == -1).any(axis=0))
    result = pbo(source, **options | {"benchmark": benchmark})
    if args.html:
        result.to_html(args.html)

    gated = args.max_pbo is not None
    failures = _failures(result, args.max_pbo) if gated else []
    if args.json:
        gate = {"max_pbo": args.max_pbo, "passed": not failures, "failures": failures} if gated else None
        print(json.dumps(result.to_dict() | {"gate": gate}, indent=2, allow_nan=False))
    else:
        print(result, flush=True)
    if gated:
        outcome = f"{'Failed' if failures else 'Passed'} --max-pbo {args.max_pbo:g}."
        print(outcome, *failures, sep="\n  ", file=sys.stderr)
    return FAILED if failures else PASSED


def _check_destination(html: Path, source: Path) -> None:
    if html.resolve() == source.resolve():
        raise OptionError(f"--html {html} would overwrite the search itself. Name another file.")
    if html.is_dir() or not html.parent.is_dir():
        raise OptionError(f"--html {html} cannot be written. Name a file in a folder that exists.")


def _failures(result: PBOResult | GroupedResult, limit: float) -> list[str]:
    """Why the search does not pass. A group without a PBO has not shown that it is under the limit."""
    if isinstance(result, PBOResult):
        return [] if result.pbo <= limit else [f"PBO is {result.pbo:.4g}."]
    over = [(group, why) for group, scored in result.items() for why in _failures(scored, limit)]
    unscored = [(group, f"not scored. {why}") for group, why in result.errors.items()]
    return [f"{result.name(group)}: {why}" for group, why in over + unscored]
