"""How kernels are compiled and kept on disk."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import register_jitable, typeof_impl

ENABLED = not numba.config.DISABLE_JIT
_SOURCE_DIGEST = zlib.crc32(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
)

inlined = register_jitable(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""Marks a plain function that kernels may call."""


class _OptionalCache(FunctionCache):
    """A cache whose failures cost time only."""

    def load_overload(self, *key: Any) -> Any:
        try:
            return super().load_overload(*key)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with suppress(Exception):
            super().save_overload(*entry)


def kernel(variant: str = "") -> Callable[[Callable[..., Any]], Any]:
    """Compile a function, with its own disk cache for each variant.

    Numba notices edits to a kernel's own file only, so the cache is also named after this whole folder.
    """

    def compiled(function: Callable[..., Any]) -> Any:
        function.__qualname__ = f"{function.__name__}_{variant}_{_SOURCE_DIGEST:x}"
        dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)(function)
        with suppress(RuntimeError):  # There is no folder to write to.
            dispatcher._cache = _OptionalCache(function)
        return dispatcher

    return compiled


class _AnyLayout(np.ndarray):
    """An array that Numba types as read-only and strided, so that one compiled kernel serves every layout."""

    @property
    def _numba_type_(self) -> Any:
        return _any_layout_type(self.dtype)


@cache
def _any_layout_type(dtype: np.dtype) -> Any:
    return numba.types.Array(numba.from_dtype(dtype), 2, "A", readonly=True)


@typeof_impl.register(_AnyLayout)
def _typeof(array: _AnyLayout, _: Any) -> Any:
    return array._numba_type_


def any_layout(matrix: np.ndarray) -> np.ndarray:
    return matrix.view(_AnyLayout)
