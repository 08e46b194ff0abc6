"""`tl.ingest_files` on worker processes. Workers cannot import this module, so they get nested functions."""

import os
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import mudata
import numpy as np
import psutil
import pytest

import muweave as mw
from muweave._cluster import run_each

distributed = pytest.importorskip("distributed")
# These tests compare two routes to one result, however well a short fit suits a small section.
pytestmark = pytest.mark.filterwarnings("ignore:.*unlike those of the reference")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    import dask

    patient = {
        "distributed.comm.timeouts.connect": "120s",
        "distributed.comm.timeouts.tcp": "120s",
        # The workers have more threads than there may be cores, so idle threads must sleep, not spin.
        "distributed.nanny.pre-spawn-environ.OMP_WAIT_POLICY": "PASSIVE",
        "distributed.nanny.pre-spawn-environ.OPENBLAS_THREAD_TIMEOUT": "4",
        "distributed.worker.profile.enabled": False,
        "temporary-directory": str(tmp_path_factory.mktemp("dask")),
    }
    with (
        dask.config.set(patient),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            processes=True,
            host="127.0.0.1",
            memory_limit=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its status pages, on a free port
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_bad_file_is_named_and_the_others_are_saved(client, files, reference, tmp_path):
    files[0].write_bytes(files[0].read_bytes()[:5000])
    with client.as_current(), pytest.raises(ValueError, match=r"a\.h5mu': Cannot read it .*\n.*5 of 6"):
        mw.tl.ingest_files(files, reference, out=tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [path.name for path in files[1:]]


def test_the_cluster_gives_the_domains_of_one_process(client, files):
    options = {"n_domains": 4, "epochs": 1, "sample_size": 800}
    alone, _ = mw.tl.praga_files(files[:2], **options)
    together, _ = mw.tl.praga_files(files[:2], client=client, **options)
    assert mw.metrics.agreement(alone["label"], together["label"])["ARI"] > 0.99


def test_a_worker_does_one_job_at_a_time_on_its_own_threads(client):
    def job():
        import time

        import torch
        from threadpoolctl import threadpool_info

        start = time.time()
        time.sleep(0.2)
        threads = {torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())}
        return os.getpid(), start, time.time(), threads

    def widen(count):
        import torch

        torch.set_num_threads(count)

    client.run(widen, 8)
    runs = sorted(outcome for _, outcome in run_each(job, dict.fromkeys("abcd", ()), client))
    client.run(widen, 1)
    assert len(runs) == 4
    assert all(max(threads) == 2 for *_, threads in runs)
    assert all(one[0] != after[0] or one[2] <= after[1] for one, after in pairwise(runs))


def test_as_many_jobs_as_workers_go_to_one_worker_each(client):
    model = np.ones(2_000_000)  # costly to move, which draws Dask's tasks to where it lies

    def job():
        return os.getpid() * int(model[0])

    client.wait_for_workers(2, timeout=120)
    assert len({pid for _, pid in run_each(job, dict.fromkeys("ab", ()), client)}) == 2


def test_a_job_blamed_for_another_gets_a_turn_alone(client, tmp_path):
    def job(name):
        tried = (tmp_path / name).exists()
        (tmp_path / name).touch()
        if name == "guilty" or not tried:
            raise distributed.KilledWorker(name, SimpleNamespace(address="a worker"), 3)
        return "done"

    outcomes = dict(run_each(job, {name: (name,) for name in ("guilty", "innocent")}, client))
    assert outcomes["innocent"] == "done"
    assert isinstance(outcomes["guilty"], distributed.KilledWorker)


def test_a_worker_killed_while_writing(client, files, reference, in_memory, assert_as_in_memory, tmp_path):
    out, witness = tmp_path / "out", tmp_path / "killed"
    before = [path.read_bytes() for path in files]

    def arm():
        """The first worker to write once a section is saved dies, with half a file on disk."""
        write = mudata.MuData.write_h5mu

        def write_and_die(self, path):
            write(self, path)
            if any(out.glob("*.h5mu")):
                try:
                    with witness.open("x") as note:
                        note.write(f"{os.getpid()}\n{path}")
                except FileExistsError:
                    return
                os.truncate(path, Path(path).stat().st_size // 2)
                psutil.Process().kill()

        mudata.MuData.write_h5mu = write_and_die

    client.wait_for_workers(2, timeout=120)
    client.run(arm)
    workers = set(client.run(os.getpid).values())
    table = mw.tl.ingest_files(files, reference, client=client, out=out)

    victim, half_written = witness.read_text().splitlines()
    assert int(victim) in workers
    assert not psutil.pid_exists(int(victim))
    assert not Path(half_written).exists()
    assert sorted(path.name for path in out.iterdir()) == [path.name for path in files]
    assert [path.read_bytes() for path in files] == before
    assert_as_in_memory(table, "abcdef")
    for name, expected in in_memory.items():
        saved = mudata.read_h5mu(out / f"{name}.h5mu")
        assert list(saved.obs["praga"]) == list(expected.obs["praga"])
        np.testing.assert_allclose(saved.obsm["X_praga"], expected.obsm["X_praga"], atol=1e-3)
        assert (saved["rna"].X != expected["rna"].X).sum() == 0
