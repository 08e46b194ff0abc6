"""Measuring a spatial method in a fresh process, which inherits the thread counts of this one."""

import json
import os
import subprocess
import sys
import tempfile
import venv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from .methods import METHODS

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / ".venv-peers"
# torch goes first, so that no peer picks another build. The last three pin R and outdated libraries.
INSTALLS = (
    ("torch",),
    ("cellcharter==0.3.7", "pybanksy==1.3.5", "torch_geometric", "harmony-pytorch", "POT"),
    ("--no-deps", "bio-smart==0.1.2", "SpatialGlue==1.1.5", "GraphST==1.1.1"),
)


@dataclass(frozen=True)
class Task:
    """An array of features for each modality, coordinates, the number of domains, and the known labels."""

    features: list[np.ndarray]
    coords: np.ndarray
    k: int
    truth: np.ndarray  # -1 where there is none; never shown to a method
    evened: list[np.ndarray] | None = None  # as `tl.praga` takes them, unless they came with the data

    def features_for(self, method):
        """The leading components that this method is given."""
        if self.evened is None:
            return self.features
        features = self.evened if method == "muweave" else self.features
        return [x[:, : METHODS[method].most_comps] for x in features]


@dataclass(frozen=True)
class Run:
    """One seed. `seconds` is from features to labels; the peak is the process's, libraries included."""

    labels: np.ndarray
    seconds: float
    peak_gib: float
    import_seconds: float
    first_call_seconds: float


@dataclass(frozen=True)
class Measurement:
    """The seeds that finished, and why the others did not."""

    runs: list[Run]
    problem: str


@cache
def peers_python():
    """The Python of the peers' environment, which is set up on first use."""
    python = PEERS / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp, wanted = PEERS / "installed.txt", repr(INSTALLS) + (ROOT / "constraints.txt").read_text()
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing the peers into {PEERS.name}; this takes a few minutes.", flush=True)
        if not python.exists():
            venv.create(PEERS, with_pip=True)
        for packages in INSTALLS:
            pip = [python, "-m", "pip", "install", "--quiet", "-c", "constraints.txt"]
            subprocess.run([*pip, *packages], cwd=ROOT, check=True)
        stamp.write_text(wanted)
    return python


def measure(method, task, seeds, *, limit=1800, settings=None):
    """Run `method` once for each seed, for at most `limit` seconds in all. `settings` go to `tl.praga`."""
    seeds = list(seeds)
    python = peers_python() if METHODS[method].peer else sys.executable
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "task.npz", *task.features_for(method), coords=task.coords)
        job = {"method": method, "k": task.k, "seeds": seeds, "settings": settings or {}}
        (folder / "job.json").write_text(json.dumps(job))
        # All methods are compared on the CPU.
        env = os.environ | {"PYTHONPATH": str(ROOT), "MPLBACKEND": "Agg", "CUDA_VISIBLE_DEVICES": ""}
        command = [python, "-m", "benchmarks.worker", folder]
        try:
            done = subprocess.run(command, cwd=folder, env=env, timeout=limit, capture_output=True, text=True)
            last_words = done.stderr.strip().rpartition("\n")[2][-200:]
            problem = f"exit status {done.returncode}: {last_words}" if done.returncode else ""
        except subprocess.TimeoutExpired:
            problem = f"stopped after {limit:g} s"
        files = [folder / f"seed{seed}.npz" for seed in seeds]
        return Measurement([_read(file) for file in files if file.exists()], problem)


def _read(file):
    with np.load(file) as saved:
        return Run(**{name: saved[name][()] for name in saved})
