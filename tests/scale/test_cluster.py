"""Dask gives what memory gives. The workers are real processes, on the loopback interface."""

import os
import socket
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import farout
from farout.cli import run
from farout.scale import job

distributed = pytest.importorskip("distributed")
from farout.scale import cluster  # noqa: E402

SMALL = "600kB"


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with cluster.local_cluster(2, tmp_path_factory.mktemp("dask")) as started:
        yield started


@pytest.fixture(scope="module")
def client(local):
    with distributed.Client(local, set_as_default=False) as connected:
        yield connected


@pytest.fixture(scope="module")
def folder(orders, tmp_path_factory):
    path = tmp_path_factory.mktemp("partitions")
    for number, piece in enumerate(orders.iter_slices(1300)):
        piece.write_parquet(path / f"part{number}.parquet")
    return path


@pytest.mark.parametrize("method", ["knn", "lof"])
def test_findings_and_scores(method, client, folder, same_findings):
    settings = {"method": method, "k": 4}
    found = farout.find(folder, client=client, memory=SMALL, **settings)
    same_findings(found, farout.find(folder, **settings))
    assert "on 2 Dask workers" in found.notes[-1]
    scores = farout.score(folder, client=client, memory=SMALL, **settings)
    np.testing.assert_allclose(scores, farout.score(folder, **settings), rtol=1e-9)


def test_db(client, folder):
    settings = {"method": "db", "radius": 2.0}
    found = farout.find(folder, client=client, memory=SMALL, **settings)
    whole = farout.find(folder, **settings)
    assert (found.rows.tolist(), found.scores.tolist()) == (
        whole.rows.tolist(),
        whole.scores.tolist(),
    )


def test_auto_gives_what_streaming_gives(client, folder):
    found, streamed = (farout.find(folder, client=c, memory=SMALL) for c in (client, None))
    assert found.to_dict()["outliers"] == streamed.to_dict()["outliers"]


def test_the_command_scores_with_a_model_by_address(local, orders, folder, tmp_path):
    model = farout.KNN().fit(orders.head(300))
    model.save(tmp_path / "m")
    words = ["--model", str(tmp_path / "m"), "--scheduler", local.scheduler_address]
    assert run(["score", str(folder), "-o", str(tmp_path / "out.parquet"), *words]) == 0
    scores = pl.read_parquet(tmp_path / "out.parquet")["score"]
    np.testing.assert_allclose(scores, farout.score(folder, model=model))


def test_a_dask_frame_with_an_empty_partition(client, orders, same_findings):
    import dask.dataframe as dd

    rows = orders.drop("n", "order").to_pandas().set_axis(range(1, 5001)).rename_axis("key")
    frame = dd.from_pandas(rows, npartitions=5)
    found = farout.find(frame.query("key > 1200"), method="knn", client=client, memory=SMALL)
    same_findings(found, farout.find(rows.iloc[1200:], method="knn"))
    assert found.ids == (found.rows + 1201).tolist()


def test_bad_input_on_a_worker_is_a_plain_error(client, tmp_path):
    pl.DataFrame({"x": [1.0, 2.0, np.inf]}).write_parquet(path := tmp_path / "rows.parquet")
    with pytest.raises(farout.FaroutError, match="row 3: 'x' is infinite"):
        farout.find(path, client=client)
    with pytest.raises(farout.FaroutError, match="reads its own data"):
        farout.find(np.eye(3), client=client)


def test_a_local_cluster_listens_only_on_loopback(client):
    psutil = pytest.importorskip("psutil")
    ours = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
    sockets = [each for process in ours for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_killing_a_worker_leaves_the_answer_exact(client, folder, monkeypatch, same_findings):
    psutil = pytest.importorskip("psutil")
    victim, usual = psutil.Process(min(client.run(os.getpid).values())), job.Job.map

    def with_a_death(self, work, tasks, count, label):
        for done, result in enumerate(usual(self, work, tasks, count, label)):
            if (label, done) == ("Indexing", 0):
                victim.kill()
            yield result

    monkeypatch.setattr(job.Job, "map", with_a_death)
    found = farout.find(folder, method="knn", client=client, memory="200kB")
    same_findings(found, farout.find(folder, method="knn"))
    assert victim.pid not in client.run(os.getpid).values()


def test_an_unreachable_scheduler(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as reserved:  # Ours, and never listening.
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert (
            run(["score", str(folder), "-o", str(tmp_path / "o.csv"), "--scheduler", address]) == 2
        )
    assert f"No Dask scheduler answers at {address}" in capsys.readouterr().err
    assert not [path for path in Path(tmp_path).rglob("*") if path.is_file()]


def test_without_dask(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "farout.scale.cluster")
    with pytest.raises(farout.FaroutError, match=r"pip install 'farout\[dask\]'"):
        farout.find(folder, client="local")
