"""Numba compilation that also works on executors."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, and keep the machine code on disk where there is a place for it."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except (RuntimeError, OSError):
        return compiled  # imported from a wheel on --py-files, or with no writable folder
    return compiled
