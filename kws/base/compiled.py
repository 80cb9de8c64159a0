"""Compiling with numba: cached on disk, with the GIL released."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from kws.base.workers import is_first_to_say

Function = TypeVar("Function", bound=Callable[..., Any])
log = logging.getLogger(__name__)

# Sums may be reordered, so that loops vectorise, but infinities keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the package nor the user's cache folder can be written
        return cast(Function, numba.njit(**_OPTIONS)(function))


def step(function: Function) -> Function:
    """Compile a named part of a kernel into its caller, which must be in the same file."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


class _Announcer(event.Listener):
    def on_start(self, _: event.Event) -> None:
        if is_first_to_say():
            log.info("compiling; later runs start at once")

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]
