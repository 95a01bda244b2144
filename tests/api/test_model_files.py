import json
import subprocess
import sys
from hashlib import sha256
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import farout
from farout.api.saving import fit_and_save
from tests.methods.tables import mixed


@pytest.fixture
def saved(tmp_path):
    farout.KNN(k=3, weights={"a": 2}).fit(mixed()).save(tmp_path / "knn.farout")
    return tmp_path / "knn.farout"


def members_of(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, members, *, new_digests=True):
    """Zip the members again. With new digests, only the checks on the contents can object."""
    if new_digests:
        manifest = json.loads(members["manifest.json"])
        manifest["sha256"] = {
            name: sha256(members[name]).hexdigest() for name in manifest["sha256"]
        }
        members = {**members, "manifest.json": json.dumps(manifest)}
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def fields_of(description, class_name):
    return next(each["fields"] for each in description["objects"] if each["class"] == class_name)


def assert_refused(path, message="cut short or altered"):
    with pytest.raises(farout.FaroutError, match=message):
        farout.load(path)


def test_a_loaded_estimator_has_its_settings(saved):
    loaded = farout.load(saved)
    assert loaded.get_params() == farout.KNN(k=3, weights={"a": 2}).get_params()
    assert_array_equal(farout.score(mixed(), model=saved), loaded.scores_)
    assert_array_equal(farout.score(mixed(), model=loaded), loaded.scores_)
    with pytest.raises(farout.FaroutError, match="Pass the table"):
        loaded.explain([0])


def test_saving_again_gives_the_same_bytes(saved, tmp_path):
    farout.load(saved).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_the_model_holds_how_columns_were_read(tmp_path):
    rows = [f"{row};{row % 9},25;{10115 + row % 2};memo" for row in range(40)]
    (tmp_path / "march.csv").write_text("\n".join(["ref;amount;zip;note", *rows]))
    (tmp_path / "april.csv").write_text("zip;amount;ref\n10115;1,250;70\n10117;1,250;71\n")
    options = {"id": "ref", "ignore": "note", "kinds": {"zip": "category"}}
    fit_and_save(tmp_path / "march.csv", tmp_path / "model", method="knn", k=1, **options)
    unseen, usual = farout.find(tmp_path / "april.csv", model=tmp_path / "model")
    assert (int(unseen.id), unseen.score) == (71, 1)
    assert usual.score == 0


def test_a_model_never_replaces_its_input(tmp_path):
    path = tmp_path / "table.csv"
    mixed().write_csv(path)
    with pytest.raises(farout.FaroutError, match="is an input"):
        fit_and_save(path, path, method="knn")
    assert pl.read_csv(path).shape == (120, 3)


def test_only_the_cut_can_be_changed(saved):
    findings = farout.find(mixed(), model=saved, contamination=0.05)
    assert findings.model.is_outlier(findings.scores).sum() == 6
    for setting in ({"k": 9}, {"method": "lof"}, {"ignore": "a"}, {"reference": mixed()}):
        with pytest.raises(farout.FaroutError, match=f"'{next(iter(setting))}' cannot be set"):
            farout.find(mixed(), model=saved, **setting)


def test_a_model_is_used_without_scikit_learn(saved):
    code = (
        "import sys, farout; farout.score({'a': [1.0], 'b': [2.0], 'kind': ['red']}, "
        "model=sys.argv[1]); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, saved], check=True)


def test_missing_and_truncated_files(saved):
    whole = saved.read_bytes()
    for length in (0, 3, len(whole) // 2, len(whole) - 1):
        saved.write_bytes(whole[:length])
        assert_refused(saved)
    assert_refused(saved.with_name("other"), "no model file")


def test_a_changed_byte_is_refused_or_changes_nothing(saved):
    whole, scores = saved.read_bytes(), farout.score(mixed(), model=saved)
    refused = 0
    for position in range(0, len(whole), 37):
        saved.write_bytes(whole[:position] + bytes([whole[position] ^ 8]) + whole[position + 1 :])
        try:
            assert_array_equal(farout.score(mixed(), model=saved), scores)
        except farout.FaroutError:
            refused += 1
    assert refused > 0.9 * len(whole) / 37


def test_an_edited_member_is_refused(saved):
    members = members_of(saved)
    rewrite(saved, members, new_digests=False)
    assert farout.load(saved).k == 3
    members["model.json"] = members["model.json"].replace(b'"k": 3', b'"k": 4')
    rewrite(saved, members, new_digests=False)
    assert_refused(saved, "model.json has changed")


def test_a_newer_version_is_named(saved):
    members = {"manifest.json": json.dumps({"format": "farout model", "version": 2})}
    rewrite(saved, members, new_digests=False)
    assert_refused(saved, "version 2.*Upgrade")


def test_a_file_that_unpacks_hugely_is_refused(saved):
    rewrite(saved, members_of(saved) | {"0.npy": bytes(30_000_000)}, new_digests=False)
    assert_refused(saved, "would unpack")


@pytest.mark.parametrize(
    ("class_name", "changes"),
    [
        ("KNN", {"k": 0}),
        ("KNN", {"k": "three"}),
        ("KNN", {"index": None}),
        ("KNN", {"index": {"object": 0}}),
        ("KNN", {"index": {"object": 10**6}}),
        ("KNN", {"extra": 1}),
        ("Model", {"name": "lof"}),
        ("Model", {"known_cut": None}),
        ("Distance", {"ending": 7}),
        ("Matrix", {"features": {"tuple": []}}),
        ("Encoding", {"columns": {"tuple": []}}),
        ("Feature", {"weight": {"float": "nan"}}),
    ],
)
def test_unsound_fields(saved, class_name, changes):
    members = members_of(saved)
    description = json.loads(members["model.json"])
    fields_of(description, class_name).update(changes)
    rewrite(saved, members | {"model.json": json.dumps(description).encode()})
    assert_refused(saved)


def test_only_declared_classes_are_built(saved):
    members = members_of(saved)
    changed = members["model.json"].replace(b'"class": "Index"', b'"class": "Table"')
    rewrite(saved, members | {"model.json": changed})
    assert_refused(saved, "not of the type Index")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda array: array[:-1],
        lambda array: array[None],
        lambda array: array.astype(object),
        lambda array: array.astype(complex),
        lambda array: np.full_like(array, np.inf if array.dtype.kind == "f" else 99),
    ],
)
def test_unsound_arrays(saved, spoil):
    members = members_of(saved)
    for name in (name for name in members if name.endswith(".npy")):
        content = BytesIO()
        np.save(content, spoil(np.load(BytesIO(members[name]))))
        rewrite(saved, members | {name: content.getvalue()})
        assert_refused(saved)
