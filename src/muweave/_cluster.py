"""Running one heavy job for each file or section, in turn or on a Dask cluster."""

import pickle
import sys
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from threading import Lock
from typing import Any, TypeAlias

from threadpoolctl import threadpool_limits

from ._checks import extra

Outcomes: TypeAlias = Generator[tuple[str, Any], None, None]

# Thread pools and warning filters belong to the process, and a worker's memory is for one section.
_ONE_AT_A_TIME = Lock()


def find_client(client: Any) -> Any:
    """The given client, else the running one, else `None`."""
    if client is None and sys.modules.get("distributed") is None:  # then none can be running
        return None
    distributed = extra("distributed", "dask")
    if client is None:
        try:
            return distributed.Client.current()
        except ValueError:
            return None
    if not isinstance(client, distributed.Client):
        raise TypeError(
            f"`client` must be a `dask.distributed.Client`, not {type(client).__name__}. "
            "`Client(cluster)` makes one."
        )
    return client


def run_each(job: Callable[..., Any], arguments: Mapping[str, tuple], client: Any) -> Outcomes:
    """Each name with `job(*arguments[name])` or its error, as they finish. Closing cancels the rest."""
    if client is None:
        for name, own in arguments.items():
            yield name, _attempt(job, *own)
        return
    from cloudpickle import dumps
    from distributed import KilledWorker

    # The job holds the model. As a task's result it travels once and, unlike scattered data, outlives
    # any worker.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, dumps(job), pure=False)
    try:
        suspects = []
        with closing(_submit(shared, arguments, client)) as outcomes:
            for name, outcome in outcomes:
                if isinstance(outcome, KilledWorker):
                    suspects.append(name)
                else:
                    yield name, outcome
        # Dask blames every task that a dying worker held. Those that only waited succeed alone.
        for name in suspects:
            yield from _submit(shared, {name: arguments[name]}, client)
    finally:
        shared.release()


def cause(error: Exception) -> str:
    """Why a job failed, in words."""
    if type(error).__name__ == "KilledWorker":
        return "Workers kept dying while they held it, as happens when memory runs out. Give them more."
    return str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"


def _submit(job: Any, arguments: Mapping[str, tuple], client: Any) -> Outcomes:
    """Hand each idle worker one task. Left to itself, Dask sends several to the one that holds the job."""
    from distributed import as_completed

    waiting, finished = list(arguments)[::-1], as_completed(loop=client.loop)
    running: dict[Any, tuple[str, str | None]] = {}
    try:
        while waiting or running:
            busy = {worker for _, worker in running.values()}
            idle = [worker for worker in client.nthreads() if worker not in busy] or [None] * (not running)
            for worker in idle[: len(waiting)]:
                name, place = waiting.pop(), {"workers": worker, "allow_other_workers": worker is not None}
                future = client.submit(_on_worker, job, *arguments[name], pure=False, **place)
                running[future] = name, worker
                finished.add(future)
            outcome = _attempt((future := next(finished)).result)
            future.release()  # or Dask would do it again when its worker dies
            yield running.pop(future)[0], outcome
    finally:
        client.cancel(list(running))


def _attempt(job: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return job(*arguments)
    except Exception as error:
        return error


def _on_worker(job: Callable[..., Any], *arguments: Any) -> Any:
    from distributed import get_worker

    with _ONE_AT_A_TIME, _threads(get_worker().state.nthreads):
        return job(*arguments)


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """Hold torch, BLAS and OpenMP to this many threads."""
    import torch

    before = torch.get_num_threads()
    try:
        with threadpool_limits(count):
            torch.set_num_threads(count)
            yield
    finally:
        torch.set_num_threads(before)
