"""numba, imported only when a kernel is first used.

With its first kernel it takes 45 MB and a second, which a receiver need not spend.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable)
T = TypeVar("T")


class _Kernel:
    def __init__(self, function: Callable, options: dict[str, Any]) -> None:
        self.py_func, self.targetoptions = function, options  # numba inlines a kernel by these
        update_wrapper(self, function)

    @cached_property
    def _compiled(self) -> Any:
        import numba

        return numba.njit(cache=True, nogil=True, **self.targetoptions)(self.py_func)

    @property
    def _numba_type_(self) -> Any:
        """Lets another kernel call this one."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)


def kernel(**options: Any) -> Callable[[F], F]:
    """As `numba.njit(cache=True, nogil=True, **options)`."""

    def decorate(function: F) -> F:
        return cast(F, _Kernel(function, options))

    return decorate


# For arithmetic that may be reordered, and that never tests for NaN.
fast_kernel = kernel(fastmath=True, error_model="numpy")
fast_inlined = kernel(fastmath=True, error_model="numpy", inline="always")


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_every_core(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """What each job gives. They should spend their time in kernels, which let other threads run."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(lambda job: job(), jobs))
