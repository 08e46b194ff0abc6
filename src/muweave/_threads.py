"""Work on blocks in several threads. NumPy and SciPy's sparse routines use one, but let others run."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

_T = TypeVar("_T")
_R = TypeVar("_R")
_MOST = 8  # each holds a block, and more would wait for memory


def in_threads(function: Callable[[_T], _R], items: Iterable[_T]) -> Iterator[_R]:
    """`map`, on as many threads as BLAS may use, with few items in memory at a time."""
    count = min([_MOST, os.cpu_count() or 1, *(pool.num_threads for pool in _blas().lib_controllers)])
    if count == 1:
        yield from map(function, items)
        return
    pending: deque[Future[_R]] = deque()
    with ThreadPoolExecutor(count) as executor:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
