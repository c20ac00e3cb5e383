"""The `pbo-vbt` command."""

import io
import sys
from collections.abc import Sequence

from pbo_vbt.cli.arguments import BAD_INPUT, parse, with_flags
from pbo_vbt.errors import PBOError

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may hold letters that the console lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args, options = parse(argv)
        from pbo_vbt.cli.run import audit  # Loads pandas and Numba, which --help must not wait for.

        return audit(args, options)
    except (PBOError, OSError) as error:
        print(f"pbo-vbt: {with_flags(str(error))}", file=sys.stderr)
        return BAD_INPUT
