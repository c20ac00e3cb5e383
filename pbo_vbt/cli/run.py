"""Carry out `pbo-vbt audit`: read, score, print, and decide the exit code."""

import json
import sys
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from pbo_vbt.audit import pbo
from pbo_vbt.cli.arguments import FAILED, PASSED
from pbo_vbt.cli.files import Reading, read_search
from pbo_vbt.errors import OptionError


def audit(args: Namespace, options: dict[str, Any]) -> int:
    if args.html:
        _check_destination(args.html, args.path)
    reading = Reading(**{field.name: getattr(args, field.name) for field in fields(Reading)})
    source, benchmark = read_search(args.path, reading, args.benchmark)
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


def _failures(result: Any, limit: float) -> list[str]:
    """Why the search does not pass. A group without a PBO has not shown that it is under the limit."""
    if not isinstance(result, Mapping):
        return [] if result.pbo <= limit else [f"PBO is {result.pbo:.4g}."]
    grouped: Any = result
    return [
        f"{grouped.name(group)}: {failure}"
        for group in grouped
        for failure in (
            [f"not scored. {grouped.errors[group]}"]
            if group in grouped.errors
            else _failures(grouped[group], limit)
        )
    ]
