"""`record`: capture every Portfolio that is simulated inside a block."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakSet

from pbo_vbt.trials import hooks
from pbo_vbt.trials.collection import UNRECORDED, Trials, as_trials
from pbo_vbt.trials.inbox import Inbox, post
from pbo_vbt.trials.optimisers import optimiser_is_learning
from pbo_vbt.trials.run import to_run
from pbo_vbt.trials.store import Records


class _Block(NamedTuple):
    trials: Trials
    thread: threading.Thread
    inbox: Inbox
    pools: WeakSet[Any]
    """Those that it gave work to."""


class _Employer(NamedTuple):
    """The blocks of another process, for which this one works."""

    addresses: list[Path]
    adaptive: bool


_blocks: list[_Block] = []
_employers: list[_Employer] = []
_hooks = ExitStack()
_lock = threading.Lock()
_paused = ContextVar("paused", default=False)
_forking = threading.local()


@contextmanager
def record(store: Trials | str | os.PathLike[str] | None = None) -> Iterator[Trials]:
    """Keep the returns of every Portfolio simulated while the block runs, also in its threads and pools.

    Parameters
    ----------
    store : path or Trials, optional
        Where to keep them, beside what is already there. By default, in memory.

    Yields
    ------
    Trials
        Usable inside the block and after it.
    """
    trials = as_trials(store)
    block = _Block(trials, threading.current_thread(), Inbox(trials.writer), WeakSet())
    trials.inboxes.append(block.inbox)
    try:
        with _hooked(_blocks, block):
            yield trials
    finally:
        if block.inbox in trials.inboxes:  # Not so in a forked child.
            at_work = any(map(hooks.is_at_work, list(block.pools)))
            block.inbox.close()
            trials.inboxes.remove(block.inbox)
            if at_work:
                _mark_incomplete(trials, "a pool that was still at work when the block ended")
        trials.flush()


@contextmanager
def paused() -> Iterator[None]:
    """Capture nothing that this thread simulates."""
    token = _paused.set(True)
    try:
        yield
    finally:
        _paused.reset(token)


def listeners() -> list[Trials]:
    """The studies of this process that record what this thread simulates."""
    return list({id(block.trials): block.trials for block in _open_blocks()}.values())


def is_recording() -> bool:
    return bool(_open_blocks() or _addresses())


def announce(run: Records, besides: Trials | None = None) -> None:
    """Give a run to all who record what this thread simulates."""
    for trials in listeners():
        if trials is not besides:
            trials.writer.save_soon(run)
    for address in _addresses():
        post(address, run)


def is_adaptive() -> bool:
    """Whether an optimiser, here or in the process that sent this work, chose it from earlier scores."""
    return optimiser_is_learning() or any(employer.adaptive for employer in _employers)


def _open_blocks() -> list[_Block]:
    """Those that record this thread.

    Python does not say who started a thread. A pool's thread is taken to work for every open block, unless
    it has a block of its own; and every thread is taken to work for the main one.
    """
    if _paused.get():
        return []
    blocks, here, main = list(_blocks), threading.current_thread(), threading.main_thread()
    if here is main or any(block.thread is here for block in blocks):
        return [block for block in blocks if block.thread in (here, main)]
    return blocks


def _addresses() -> set[Path]:
    """The inboxes of the blocks in other processes that record this one, and are still open."""
    employers = [] if _paused.get() else list(_employers)
    return {address for employer in employers for address in employer.addresses if address.exists()}


def _capture(portfolio: Any, arguments: dict[str, Any]) -> None:
    if is_recording():
        announce(to_run(portfolio).records(arguments=arguments, captured=True, adaptive=is_adaptive()))


@contextmanager
def _hooked(members: list[Any], member: _Block | _Employer) -> Iterator[None]:
    """Add a block or an employer to its list. The hooks are in place while either list has a member."""
    with _lock:
        if not (_blocks or _employers):
            hooks.hook_simulations(_hooks, _capture, paused)
            hooks.hook_processes(_hooks, _recorded)
            hooks.hook_clusters(_hooks, _note_unrecorded)
        members.append(member)
    try:
        yield
    finally:
        with _lock:
            members[:] = [other for other in members if other is not member]
            if not (_blocks or _employers):
                _hooks.close()


def _as_employer() -> _Employer:
    """What another process needs to know, to do work for this thread."""
    return _Employer([*(block.inbox.address() for block in _open_blocks()), *_addresses()], is_adaptive())


def _recorded(function: hooks.Function, pool: Any) -> hooks.Function:
    for block in _open_blocks() if pool else ():
        block.pools.add(pool)
    return partial(_work_for, _as_employer(), os.getpid(), function) if is_recording() else function


def _work_for(employer: _Employer, pid: int, function: hooks.Function, /, *args: Any, **kwargs: Any) -> Any:
    if pid == os.getpid():  # A pool of threads.
        return function(*args, **kwargs)
    with _hooked(_employers, employer):
        return function(*args, **kwargs)


def _note_unrecorded(cluster: str) -> None:
    # A sweep is paused while it starts, but Dask then submits its chunks from a thread of its own.
    if any(block.thread is threading.current_thread() for block in _open_blocks()):
        for trials in listeners():
            _mark_incomplete(trials, cluster)


def _mark_incomplete(trials: Trials, worker: str) -> None:
    with trials.store.editing() as head:
        head.unfinished[worker] = UNRECORDED


def _before_fork() -> None:
    _forking.employer = _as_employer() if is_recording() else None


def _in_forked_child() -> None:
    """The parent goes on saving its blocks, and the child sends it what it simulates."""
    global _lock
    _lock = threading.Lock()
    for block in _blocks:
        block.trials.inboxes.clear()
    _blocks.clear()
    _employers[:] = [_forking.employer] if _forking.employer else []
    if not _employers:
        _hooks.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_forked_child)
