import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import farout
from farout.runtime import progress
from farout.runtime.blocks import run_blocks, run_paced, run_tasks, using_threads
from farout.runtime.errors import FaroutError
from farout.runtime.files import atomic_output
from farout.table.summary import summarise


@given(st.integers(0, 3000), st.integers(1, 200), st.integers(1, 5))
def test_blocks_cover_every_row_once_and_in_order(rows, block, threads):
    with using_threads(threads):
        for parts in (run_blocks(range, rows, block), run_paced(range, rows, block, 500)):
            assert [row for part in parts for row in part] == list(range(rows))


def test_nested_jobs_finish():
    with using_threads(3):
        assert run_tasks(lambda n: sum(run_tasks(abs, range(n))), [3, 4, 5]) == [3, 6, 10]


def test_an_interrupt_stops_the_other_threads():
    started = []

    def work(task):
        started.append(task)
        if task == 3:
            raise KeyboardInterrupt
        time.sleep(0.01)

    with using_threads(2), pytest.raises(KeyboardInterrupt):
        run_tasks(work, range(100_000))
    assert len(started) < 100


def _work_in_child():
    with using_threads(2):
        sys.exit(run_tasks(abs, range(-50, 0)) != list(range(50, 0, -1)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_work_goes_on_after_a_fork():
    run_tasks(abs, range(50))
    child = multiprocessing.get_context("fork").Process(target=_work_in_child)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_long_job_of_the_command_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SILENT_SECONDS", 0)
    token = progress.always_speak.set(True)
    with using_threads(1):
        run_tasks(abs, range(4), "Searching")
    progress.always_speak.reset(token)
    assert capsys.readouterr().err == "Searching: 0%\n"


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(FaroutError, match="No space left"), atomic_output(target) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_input_is_not_overwritten_under_another_name(tmp_path):
    (tmp_path / "in.csv").write_text("rows")
    (tmp_path / "link.csv").symlink_to("in.csv")
    with pytest.raises(FaroutError, match="is an input"):
        atomic_output(tmp_path / "link.csv", [tmp_path / "in.csv"]).__enter__()


def test_the_kernel_cache_notices_a_constant_in_another_file(tmp_path):
    package = tmp_path / "farout"
    shutil.copytree(Path(farout.__file__).parent / "runtime", package / "runtime")
    (package / "__init__.py").touch()
    (package / "user.py").write_text(
        "from farout.constant import VALUE\nfrom farout.runtime.kernel import kernel\n"
        "@kernel\ndef get(): return VALUE\n"
    )
    script = "from farout.user import get; print(get(), sum(get.stats.cache_hits.values()))"
    printed = []
    for value in (1, 1, 22):
        (package / "constant.py").write_text(f"VALUE = {value}\n")
        printed.append(
            subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split()
        )
    assert printed == [[b"1", b"0"], [b"1", b"1"], [b"22", b"0"]]


@given(st.integers(2, 4000), st.integers(1, 300), st.sampled_from([0, 1.7e9]))
def test_the_summary_matches_numpy(rows, columns, offset):
    rng = np.random.default_rng(rows)
    values = offset + rng.normal(size=(rows, columns))
    values[2:][rng.random((rows - 2, columns)) < 0.2] = np.nan
    summary = summarise(values)
    assert summary.low.tolist() == np.nanmin(values, axis=0).tolist()
    assert summary.high.tolist() == np.nanmax(values, axis=0).tolist()
    assert summary.blanks.tolist() == np.isnan(values).sum(axis=0).tolist()
    np.testing.assert_allclose(summary.mean, np.nanmean(values, axis=0), rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(summary.deviation, np.nanstd(values - offset, axis=0), atol=1e-9)
