import pytest

import muweave as mw
from benchmarks import calls


@pytest.mark.filterwarnings("ignore")  # as the benchmark does: its subject is time
def test_every_public_function_is_timed(tmp_path, monkeypatch):
    monkeypatch.setattr(calls, "BULK_FEATURES", 300)
    timed = [*calls.tissue_calls(200, tmp_path), *calls.cohort_calls(60, tmp_path)]
    public = {f"{package}.{name}" for package in mw.__all__ for name in getattr(mw, package).__all__}
    assert public - {name.partition(",")[0] for name, _ in timed} == {"datasets.lymph_node"}
