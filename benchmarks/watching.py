"""The time and memory of a command, with those of the processes that it starts."""

import os
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile

import psutil

from .runner import ROOT


@dataclass(frozen=True)
class Watched:
    """`peak_gib` is the greatest sum of resident memory at one time, looked at 20 times a second."""

    seconds: float
    cpu_seconds: float
    peak_gib: float


def watch(command):
    """Run a command on the CPU, where it can import this package."""
    path = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
    env = os.environ | {"PYTHONPATH": path, "MPLBACKEND": "Agg", "CUDA_VISIBLE_DEVICES": ""}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        start, peak, cpu = time.perf_counter(), 0, {}
        process = psutil.Popen(list(map(str, command)), cwd=folder, env=env, stdout=log, stderr=log)
        for tick in takewhile(lambda _: process.poll() is None, count()):
            with suppress(psutil.NoSuchProcess):
                if tick % 20 == 0:  # this search is slow enough to take time from the command
                    family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                cpu |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
            time.sleep(0.05)
        seconds = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    if process.returncode:
        print(output[-2000:])
        raise subprocess.CalledProcessError(process.returncode, command)
    return Watched(seconds, sum(cpu.values()), peak / 2**30)
