"""The methods that are replaced while a `record` block is open, and put back when the last one ends."""

import functools
import inspect
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from multiprocessing.pool import AsyncResult, Pool
from multiprocessing.process import BaseProcess
from typing import Any

import numpy as np
import pandas as pd

Function = Callable[..., Any]
Capture = Callable[[Any, dict[str, Any]], None]

SIMULATORS = ("from_signals", "from_orders", "from_order_func")
"""Every other constructor goes through one of these. Indexing and `stats` go through none."""
POOL_METHODS = ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered")
DASK_METHODS = ("submit", "map", "get", "compute", "persist")
_SCALARS = (bool, int, float, str, np.number, np.bool_)


def hook_simulations(undo: ExitStack, capture: Capture, paused: Callable[[], AbstractContextManager]) -> None:
    """Have `capture` called with each new Portfolio and its scalar arguments."""
    from vectorbt import Portfolio

    simulators = {name: vars(Portfolio)[name].__func__ for name in SIMULATORS}
    for name, simulate in simulators.items():
        _replace(undo, Portfolio, name, classmethod(_recording(simulate, capture, paused)))
    _replace(undo, Portfolio, "__init__", _catching_aliases(Portfolio.__init__, simulators.values(), capture))


def hook_processes(undo: ExitStack, recorded: Callable[[Function, Any], Function]) -> None:
    """Pass each function that is sent to another process on this machine through `recorded`.

    That also gets the pool, or None.
    """
    from joblib.externals import loky

    def submitting(submit: Function) -> Function:
        @functools.wraps(submit)
        def hook(self: Any, func: Function, *args: Any, **kwargs: Any) -> Any:
            return submit(self, recorded(func, self), *args, **kwargs)

        return hook

    def executing(submit: Function) -> Function:
        @functools.wraps(submit)
        def hook(self: Any, function: Function, /, *args: Any, **kwargs: Any) -> Any:
            return submit(self, recorded(function, self), *args, **kwargs)

        return hook

    def start(self: Any, start: Function = BaseProcess.start) -> None:
        self.run = recorded(self.run, None)
        try:
            start(self)
        finally:
            del self.run

    for name in POOL_METHODS:
        _replace(undo, Pool, name, submitting(vars(Pool)[name]))
    for executor in (ProcessPoolExecutor, loky.ProcessPoolExecutor):
        _replace(undo, executor, "submit", executing(executor.submit))
    _replace(undo, BaseProcess, "start", start)


def is_at_work(pool: Any) -> bool:
    """Whether a pool or an executor has tasks that are yet to end."""
    if isinstance(pool, Pool):
        jobs = list(vars(pool)["_cache"].values()) if vars(pool)["_state"] != "TERMINATE" else []
        return not all(isinstance(job, AsyncResult) and job.ready() for job in jobs)
    return not all(item.future.done() for item in list(pool._pending_work_items.values()))


def hook_clusters(undo: ExitStack, notice: Callable[[str], None]) -> None:
    """Call `notice` with the name of whatever is handed work that may run on other machines."""
    from joblib import Parallel, parallel

    local = parallel.SequentialBackend, parallel.ThreadingBackend, parallel.MultiprocessingBackend

    def call(self: Any, iterable: Any, call: Function = Parallel.__call__) -> Any:
        if not isinstance(self._backend, (*local, parallel.LokyBackend)):
            notice(f"joblib's {type(self._backend).__name__}")
        return call(self, iterable)

    def noticing(method: Function) -> Function:
        @functools.wraps(method)
        def hook(*args: Any, **kwargs: Any) -> Any:
            notice("a Dask client")
            return method(*args, **kwargs)

        return hook

    _replace(undo, Parallel, "__call__", call)
    if distributed := sys.modules.get("distributed"):
        for name in DASK_METHODS:
            _replace(undo, distributed.Client, name, noticing(vars(distributed.Client)[name]))


def _replace(undo: ExitStack, owner: type, name: str, hook: Any) -> None:
    undo.callback(setattr, owner, name, vars(owner)[name])
    setattr(owner, name, hook)


def _recording(
    simulate: Function, capture: Capture, paused: Callable[[], AbstractContextManager]
) -> Function:
    parameters = list(inspect.signature(simulate).parameters.values())[1:]
    names = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]

    @functools.wraps(simulate)
    def recording(cls: type, *args: Any, **kwargs: Any) -> Any:
        with paused():
            portfolio = simulate(cls, *args, **kwargs)
        extra = {f"order_arg_{i}": value for i, value in enumerate(args[len(names) :])}
        arguments = dict(zip(names, args, strict=False)) | extra | kwargs
        close = arguments.get("close")
        if isinstance(close, pd.Series) and close.name != portfolio.wrapper.name:
            arguments["close"] = close.name  # Broadcasting dropped it, and it may name the asset.
        capture(portfolio, _scalars(arguments))
        return portfolio

    return recording


def _catching_aliases(init: Function, simulators: Any, capture: Capture) -> Function:
    """Catch simulators that were bound before the block began, as in `partial(Portfolio.from_signals)`."""
    callers = {id(inspect.unwrap(simulate).__code__) for simulate in simulators}

    @functools.wraps(init)
    def catching(self: Any, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        if id(sys._getframe(1).f_code) in callers:
            capture(self, {})

    return catching


def _scalars(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that can label a run."""
    return {
        name: value
        for name, value in arguments.items()
        if isinstance(value, _SCALARS)
        or (isinstance(value, tuple) and all(isinstance(part, _SCALARS) for part in value))
    }
