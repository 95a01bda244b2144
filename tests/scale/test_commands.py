"""Models, output and failure, when a table is streamed."""

import errno
import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest

import farout
from farout.cli import run
from farout.scale.fitting import FROM_A_SAMPLE

SMALL = ["--memory", "400kB"]


@pytest.mark.parametrize("method", FROM_A_SAMPLE)
def test_a_fit_on_a_sample_finds_a_late_fault(method, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(50, 5, 6000)
    frame = pl.DataFrame({"x": x, "y": x + rng.normal(0, 1, 6000), "kind": ["a", "b"] * 3000})
    frame[5990, "y"], frame[5990, "kind"] = 400.0, "rare"
    frame.write_csv(path := tmp_path / "rows.csv")
    findings = farout.find(path, n=3, method=method, memory="400kB")
    assert (findings[0].row, findings[0].line, findings.rows_read) == (5990, 5992, 6000)
    assert findings[0].values["y"] == 400
    assert "random 2,000 of the rows" in " ".join(findings.notes)


def test_auto_is_the_same_on_any_number_of_threads(orders_csv):
    one, two = (farout.find(orders_csv, memory="400kB", threads=count) for count in (1, 2))
    assert one.to_json() == two.to_json()
    assert np.array_equal(farout.score(orders_csv, memory="400kB")[one.rows], one.scores)


@pytest.mark.parametrize("method", ["auto", "knn"])
def test_a_model_or_reference_judges_a_stream(method, orders, orders_csv, tmp_path, same_findings):
    orders.head(400).write_csv(reference := tmp_path / "few.csv")
    assert run(["fit", str(reference), "--method", method, "-o", str(tmp_path / "m")]) == 0
    for given in ({"model": tmp_path / "m"}, {"reference": reference, "method": method}):
        streamed = farout.find(orders_csv, memory="400kB", **given)
        same_findings(streamed, farout.find(orders_csv, **given))


def test_a_model_fitted_on_a_stream_knows_every_category(orders_csv, tmp_path):
    assert run(["fit", str(orders_csv), "-o", str(tmp_path / "m"), *SMALL]) == 0
    scores = farout.score(orders_csv, model=tmp_path / "m")
    np.testing.assert_allclose(scores, farout.score(orders_csv, memory="400kB"))
    features = farout.find(orders_csv, model=tmp_path / "m").model.encoding.features
    assert features == farout.find(orders_csv, method="knn").model.encoding.features


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_score_writes_what_it_writes_in_memory(name, orders_csv, tmp_path):
    frames = []
    for extra in ([], SMALL):
        assert (
            run(["score", str(orders_csv), "--method", "knn", "-o", str(tmp_path / name), *extra])
            == 0
        )
        read = pl.read_parquet if name.endswith("parquet") else pl.read_csv
        frames.append(
            read(tmp_path / name, **({} if read is pl.read_parquet else {"infer_schema": False}))
        )
    whole, streamed = frames
    assert streamed.drop("score").equals(whole.drop("score"))
    np.testing.assert_allclose(*(frame["score"].cast(float) for frame in frames), rtol=1e-9)


@pytest.mark.parametrize("method", ["auto", "knn"])
def test_every_form_of_output(method, orders_csv, tmp_path, capsys):
    command = [str(orders_csv), "--method", method, *SMALL]
    assert run([*command, "--format", "json", "--report", str(tmp_path / "r.html")]) == 0
    result = json.loads(capsys.readouterr().out)
    first = result["outliers"][0]
    assert result["rows_read"] == 5000
    assert first["values"]["n"] == first["row"] == first["line"] - 1
    page = (tmp_path / "r.html").read_text()
    assert "<dd>5,000</dd>" in page
    assert all(f"row {row}" in page for row in first["neighbors"])
    for form in ("table", "csv"):
        assert run([*command, "--format", form]) == 0
        assert first["id"] in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--method", "cof"], "cof needs all rows at once. Use auto, knn"),
        (["--method", "knn", "--scale", "robust"], "standard or range"),
        (["--method", "knn", "--fail-on-outliers"], "Set a threshold"),
        (["--scratch", "nowhere"], "Cannot keep scratch files in nowhere"),
    ],
)
def test_refusals(words, said, orders_csv, capsys):
    assert run([str(orders_csv), *SMALL, *words]) == 2
    assert said in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize(
    ("method", "said"), [("knn", "no room for scratch"), ("auto", "Cannot write")]
)
def test_a_full_disk_leaves_nothing(method, said, orders_csv, tmp_path, capsys):
    import resource

    (out := tmp_path / "out").mkdir()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    farout.score(orders_csv, method, memory="400kB")  # So that nothing is left to compile.
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        status = run(["score", str(orders_csv), "--method", method, "-o", f"{out}/o.csv", *SMALL])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2
    message = capsys.readouterr().err
    assert said in message
    assert os.strerror(errno.EFBIG) in message
    assert not list(out.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_scratch_is_private_and_goes_when_stopped(stop, tmp_path, scratch):
    values = np.random.default_rng(0).random((300_000, 12), np.float32)
    pl.DataFrame(values).write_parquet(
        path := tmp_path / "rows.parquet", compression="uncompressed"
    )
    words = ["score", path, "--method", "lof", "--memory", "20MB", "--scratch", scratch]
    command = [sys.executable, "-m", "farout", *words, "-o", tmp_path / "out.csv"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not list(scratch.glob("*/part-*")) and process.poll() is None:
            time.sleep(0.01)
        mode = next(scratch.iterdir()).stat().st_mode
        process.send_signal(stop)
    assert (process.returncode, mode & 0o077) == (128 + stop, 0)
    assert sorted(tmp_path.rglob("*")) == [path, scratch]


class TestOrca:
    @pytest.fixture(autouse=True)
    def files(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        rng = np.random.default_rng(0)
        for name, count in (("a", 6000), ("b", 3000)):
            x, y = np.sort(rng.integers(0, 300, count)), rng.integers(0, 9, count)
            rows = zip(
                x, np.where(y, y.astype(str), "?"), rng.choice(list("pqr"), count), strict=True
            )
            (tmp_path / f"{name}.data").write_text("".join(f"{a}, {b}, {c}\n" for a, b, c in rows))
        (tmp_path / "fields").write_text("x: continuous.\ny: continuous.\nc: discrete.\n")

    @pytest.mark.parametrize("flags", [["-sstd"], ["-norand"]])
    def test_dprep(self, flags, tmp_path):
        assert run(["dprep", "a.data", "fields", "whole.bin", *flags]) == 0
        assert run(["dprep", "a.data", "fields", "streamed.bin", *flags, "--memory", "100kB"]) == 0
        assert (tmp_path / "whole.bin").read_bytes() == (tmp_path / "streamed.bin").read_bytes()

    @pytest.mark.parametrize("test", ["a.bin", "b.bin"])
    @pytest.mark.parametrize(
        "flags", [["-rn"], ["-kth", "-b", "7", "-s", "3"], ["-c", "0.01"], ["-c", "99"]]
    )
    def test_orca(self, test, flags, capsys):
        run(["dprep", "a.data", "fields", "a.bin"])
        run(["dprep", "b.data", "fields", "b.bin", "-norand"])
        outputs = []
        for extra in ([], ["--memory", "200kB"]):
            assert run(["orca", test, "a.bin", "weights", *flags, *extra]) == 0
            outputs.append(capsys.readouterr().out)
        assert outputs[0] == outputs[1]
