"""See to it that joblib's workers can run the backtest, and run it as it is now."""

import inspect
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from pbo_vbt.errors import OptionError

_seen: dict[str, object] = {}


def prepare(backtest: Callable[..., Any]) -> None:
    """Call this before a sweep on several workers."""
    from joblib import wrap_non_picklable_objects
    from joblib.externals.loky import get_reusable_executor
    from joblib.parallel import LokyBackend, ThreadingBackend, get_active_backend

    backend, _ = get_active_backend()
    if isinstance(backend, LokyBackend):
        if _process_changed():  # Workers that wait for the next sweep are copies of what it was.
            get_reusable_executor(reuse=True).shutdown()
    elif not isinstance(backend, ThreadingBackend):
        try:  # Dask would only log this, and leave the sweep waiting.
            pickle.dumps(wrap_non_picklable_objects(backtest))
        except (TypeError, pickle.PicklingError) as error:
            raise OptionError(
                f"The backtest cannot be sent to the workers: {error}. Open connections, files and locks "
                "inside it, or run it with n_jobs=1."
            ) from error


def _process_changed() -> bool:
    """Whether something that a worker takes over when it starts has changed since the last call."""
    now = dict(_inherited())
    changed = any(_seen.get(key, state) != state for key, state in now.items())
    _seen.update(now)
    return changed


def _inherited() -> Iterator[tuple[str, object]]:
    yield "os.environ and paths", (Path.cwd(), list(sys.path), dict(os.environ))
    for name, module in sys.modules.copy().items():
        spec = inspect.getattr_static(module, "__spec__", None)  # A plain lookup would load a lazy module.
        if isinstance(spec, ModuleSpec) and spec.origin:
            with suppress(OSError):
                # A reload makes an equal spec, so compare its id, and keep it so that the id stays taken.
                yield name, (id(spec), spec, Path(spec.origin).stat().st_mtime_ns)
