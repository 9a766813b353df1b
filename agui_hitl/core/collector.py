"""Keeping Python's garbage collector out of the work on a whole thread."""

import functools
import gc
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def in_bulk(function: Callable[P, T]) -> Callable[P, T]:
    """Hold collections off while a function makes thousands of objects that form no cycles.

    Each 700 objects would start a collection, and every hundredth of those walks the whole
    process. The function must not wait for anything, or call a user's code.
    """

    @functools.wraps(function)
    def uninterrupted(*args: P.args, **kwargs: P.kwargs) -> T:
        if not gc.isenabled():
            return function(*args, **kwargs)
        gc.disable()
        try:
            return function(*args, **kwargs)
        finally:
            gc.enable()

    return uninterrupted
