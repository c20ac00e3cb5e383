"""`record`: capture every Portfolio that is simulated inside a block."""

import functools
import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pbo_vbt.trials.batch import Batch, to_batch
from pbo_vbt.trials.collection import Trials, as_trials

SIMULATORS = ("from_signals", "from_orders", "from_order_func")
"""Every other constructor goes through one of these. Indexing and `stats` go through none."""

_SCALARS = (bool, int, float, str, np.number, np.bool_)


class _Block(NamedTuple):
    trials: Trials
    thread: threading.Thread


_blocks: list[_Block] = []
_hooks = ExitStack()
_lock = threading.Lock()
_paused = ContextVar("paused", default=False)


@contextmanager
def record(store: Trials | str | os.PathLike[str] | None = None) -> Iterator[Trials]:
    """Keep the returns of every Portfolio simulated in this process while the block runs.

    Parameters
    ----------
    store : path or Trials, optional
        Where to keep them, beside what is already there. By default, in memory.

    Yields
    ------
    Trials
        Usable inside the block and after it.
    """
    block = _Block(as_trials(store), threading.current_thread())
    with _lock:
        if not _blocks:
            _attach()
        _blocks.append(block)
    try:
        yield block.trials
    finally:
        with _lock:
            _blocks.remove(block)
            if not _blocks:
                _hooks.close()
        block.trials.flush()


@contextmanager
def paused() -> Iterator[None]:
    """Capture nothing that this thread simulates."""
    token = _paused.set(True)
    try:
        yield
    finally:
        _paused.reset(token)


def listeners() -> list[Trials]:
    """Those who record what this thread simulates.

    Python does not say who started a thread. A pool's thread is taken to work for every open block, unless
    it has a block of its own; and every thread is taken to work for the main one.
    """
    if _paused.get():
        return []
    blocks, here, main = list(_blocks), threading.current_thread(), threading.main_thread()
    if here is main or any(block.thread is here for block in blocks):
        blocks = [block for block in blocks if block.thread in (here, main)]
    return list({id(block.trials): block.trials for block in blocks}.values())


def _capture(portfolio: Any, arguments: dict[str, Any]) -> None:
    batch: Batch | None = None
    for trials in listeners():
        batch = batch or to_batch(portfolio)
        trials._capture(batch, arguments=arguments)


def _attach() -> None:
    from vectorbt import Portfolio

    def replace(name: str, hook: Any) -> None:
        _hooks.callback(setattr, Portfolio, name, vars(Portfolio)[name])
        setattr(Portfolio, name, hook)

    simulators = {name: vars(Portfolio)[name].__func__ for name in SIMULATORS}
    for name, simulate in simulators.items():
        replace(name, classmethod(_recording(simulate)))
    replace("__init__", _catching_aliases(Portfolio.__init__, list(simulators.values())))


def _recording(simulate: Callable[..., Any]) -> Callable[..., Any]:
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
        _capture(portfolio, _scalars(arguments))
        return portfolio

    return recording


def _catching_aliases(init: Callable[..., None], simulators: list[Any]) -> Callable[..., None]:
    """Catch simulators that were bound before the block began, as in `partial(Portfolio.from_signals)`."""
    callers = {id(inspect.unwrap(simulate).__code__) for simulate in simulators}

    @functools.wraps(init)
    def catching(self: Any, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        if id(sys._getframe(1).f_code) in callers:
            _capture(self, {})

    return catching


def _scalars(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that can label a run."""
    return {
        name: value
        for name, value in arguments.items()
        if isinstance(value, _SCALARS)
        or (isinstance(value, tuple) and all(isinstance(part, _SCALARS) for part in value))
    }


def _forget_blocks() -> None:
    # A forked child would write its parent's waiting trials again, and drop its own when it exits.
    global _lock
    _lock = threading.Lock()
    _blocks.clear()
    _hooks.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_blocks)
