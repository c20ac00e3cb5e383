"""A digest of a backtest's code: its own, and that of the user's functions which it can reach."""

import functools
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

_CONSTANTS = bool, int, float, complex, str, bytes, np.number, np.bool_, type(None)
_FOLDERS = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    Path(__file__).parents[1],
)
_LIBRARIES = (*(f"{folder}{os.sep}" for folder in _FOLDERS), "<frozen")


def code_digest(backtest: Any) -> str:
    """Changes with that code and with the numbers and strings that it reads, but not with its comments."""
    parts: set[str] = set()
    seen: dict[int, Any] = {}
    todo = [backtest]
    while todo:
        if id(value := todo.pop()) in seen:
            continue
        seen[id(value)] = value
        own, named = _contents(value)
        if own and isinstance(value, FunctionType):
            parts.add(f"{value.__name__} {_describe(value.__code__)}")
        for name, item in named:
            if not _is_constant(item):
                todo.append(item)
            elif own:
                parts.add(f"{name} = {item!r}")
    return xxh3_64_hexdigest("\n".join(sorted(parts)).encode(errors="backslashreplace"))


def _contents(value: Any) -> tuple[bool, list[tuple[Any, Any]]]:
    """Whether the constants of an object count, and what it refers to, by name."""
    if isinstance(value, FunctionType):
        own = not value.__code__.co_filename.startswith(_LIBRARIES)
        # A library's function may still wrap the user's, as a decorator does.
        return own, [*_bound_to(value), *(_globals_of(value) if own else ())]
    if isinstance(value, functools.partial):
        return True, [*enumerate([value.func, *value.args]), *value.keywords.items()]
    if isinstance(value, MethodType):
        return False, list(enumerate([value.__func__, value.__self__]))
    if isinstance(value, classmethod | staticmethod | property):
        return False, [("", value.fget if isinstance(value, property) else value.__func__)]
    if isinstance(value, dict | list | tuple):  # Such as a table of rules. Its other items may be a log.
        items = list(value.values() if isinstance(value, dict) else value)
        return False, [("", item) for item in items if callable(item)]
    if isinstance(value, type):
        own = _is_users(sys.modules.get(value.__module__))
        attributes = [pair for pair in vars(value).items() if callable(pair[1]) or pair[0][:2] != "__"]
        return own, [*attributes, *enumerate(value.__bases__)]
    if isinstance(value, ModuleType):
        return False, []
    if _is_users(sys.modules.get(type(value).__module__)):
        return True, [("", type(value)), *getattr(value, "__dict__", {}).items()]
    # Numba's compiled functions, and those of `functools.cache`.
    return False, [("", getattr(value, "__dict__", {}).get("__wrapped__"))]


def _bound_to(function: FunctionType) -> Iterator[tuple[Any, Any]]:
    """Its default arguments, and the variables of the functions around it."""
    yield from enumerate(function.__defaults__ or ())
    yield from (function.__kwdefaults__ or {}).items()
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            yield name, cell.cell_contents


def _globals_of(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """The globals that it names, and what it names in the user's modules, such as `strategy.fee`."""
    names = set(_names(function.__code__))
    found = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    yield from found.items()
    imported = [sys.modules.get(name) for name in names]  # By a statement inside the function.
    modules = [*found.values(), *(value for _, value in _bound_to(function)), *imported]
    visited = set()
    while modules:
        if isinstance(module := modules.pop(), ModuleType) and module not in visited and _is_users(module):
            visited.add(module)
            for name in names & vars(module).keys():
                modules.append(vars(module)[name])
                yield f"{module.__name__}.{name}", vars(module)[name]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _describe(constant: Any) -> str:
    """A text that is the same in every process."""
    if isinstance(constant, CodeType):
        return f"{constant.co_code.hex()} {constant.co_names} {list(map(_describe, constant.co_consts))}"
    return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)


def _is_constant(value: Any) -> bool:
    return isinstance(value, _CONSTANTS) or (type(value) is tuple and all(map(_is_constant, value)))


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    file = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    return file is not None and not file.startswith(_LIBRARIES)
