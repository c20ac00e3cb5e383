"""The way in for the `pbo-vbt` command.

Importing any part of `pbo_vbt` first runs its `__init__.py`, which loads vectorbt in order to attach to it.
That takes seconds, and the command has nothing to attach to. So this module lives outside the package, and
registers the package without running that file.
"""

import importlib.util
import sys


def main() -> int:
    if spec := importlib.util.find_spec("pbo_vbt"):
        sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
    from pbo_vbt import cli

    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
