"""Work on blocks in several threads. NumPy and SciPy's sparse routines use one, but let others run."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

_T = TypeVar("_T")
_R = TypeVar("_R")
_MOST = 8  # each holds a block, and more would wait for memory


def in_threads(function: Callable[[_T], _R], items: Iterable[_T]) -> Iterator[_R]:
    """`map`, on as many threads as BLAS may use, with few items in memory at a time."""
    if (count := _count()) == 1:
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


def side_by_side(function: Callable[[_T], _R], items: Sequence[_T]) -> list[_R]:
    """`map` for a few long jobs, which share out BLAS's threads."""
    if (count := min(_count(), len(items))) < 2:
        return list(map(function, items))
    with _blas().limit(limits=_count() // count), ThreadPoolExecutor(count) as executor:
        return list(executor.map(function, items))


def one_thread() -> AbstractContextManager:
    """For many small products. NumPy and SciPy each have a BLAS, whose idle threads hinder the other's."""
    return _blas().limit(limits=1)


def _count() -> int:
    return min([_MOST, os.cpu_count() or 1, *(pool.num_threads for pool in _blas().lib_controllers)])


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
