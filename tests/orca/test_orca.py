import re
import shutil
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from farout import FaroutError
from farout.cli.process import run
from farout.orca.search import Settings, find_outliers
from farout.table.orca_binary import OrcaFile, read_orca_binary, write_orca_binary

MANUAL = {
    12094: (
        {19439, 39246, 46432, 18924, 22226},
        "capital-gain 3.74 native-country 1.60 race 0.80 salary 0.80 relationship 0.80 "
        "education 0.40 marital-status 0.40 age 0.35 hours-per-week 0.03",
    ),
    17539: (
        {8618, 47830, 37344, 32371, 45612},
        "capital-gain 2.52 native-country 2.00 workclass 1.20 sex 1.20 race 0.80 "
        "relationship 0.40 marital-status 0.40 age 0.14 hours-per-week 0.05",
    ),
    1827: (
        {38025, 12534, 18127, 12910, 20614},
        "occupation 2.00 native-country 2.00 marital-status 1.60 relationship 1.60 age 0.68 "
        "sex 0.40 hours-per-week 0.06",
    ),
}
LINE = "0\n1\n3\n7\n15\n31\n", "x: continuous."
reusing_the_folder = settings(suppress_health_check=list(HealthCheck))


def scores(output):
    return [(int(id), score) for id, score in re.findall(r"Record: (\d+) Score: (\S+)", output)]


def test_the_published_adult_example(dprep, orca, data_folder):
    adult = data_folder / "adult"
    dprep((adult / "adult.data").read_bytes(), (adult / "adult.fields").read_bytes(), "")
    output = orca("a.bin a.bin weights -rn")
    top = [line.split(",") for line in (adult / "top30.csv").read_text().split()[1:]]
    assert scores(output) == [(int(record), score) for _, record, score in top]
    for text, (neighbors, importances) in zip(
        output.split("\n\n")[1:], MANUAL.values(), strict=False
    ):
        _, near, _, *lines = text.split("\n")
        assert set(map(int, near.split()[1:])) == neighbors
        printed, words = dict(line.strip().split(": ") for line in lines), importances.split()
        assert len(printed) == 13
        assert list(printed.values()) == sorted(printed.values(), reverse=True)
        assert {name: size for name, size in printed.items() if size != "0.00"} == dict(
            zip(words[::2], words[1::2], strict=True)
        )
    assert scores(orca("a.bin a.bin weights -kth"))[0] == (38874, "1.84719")


def test_the_exact_layout(dprep, orca):
    dprep("0,a\n1,a\n3,b\n?,a\n", "x: continuous.\nkind: discrete.")
    assert orca("a.bin a.bin weights -n 1 -k 2") == (
        "Top outliers: \n\n  1. Record: 3 Score: 5.2\n\n"
    )
    assert orca("-rn a.bin a.bin -n 1 weights -k 2") == (
        "Top outliers: \n\n  1. Record: 3 Score: 5.2\n     Neighbors: 4 2 \n"
        "     feature importance: \n       x: 4.40\n       kind: 0.80\n\n"
    )


def test_long_lists_of_neighbours_wrap_and_ranks_widen_the_indent(dprep, orca):
    dprep("\n".join(str(2**i) for i in range(14)), LINE[1])
    assert "\n     Neighbors: 13 12 11 10 9 8 7 \n" in orca("a.bin a.bin weights -rn -k 7")
    assert "Neighbors: \n       13 12 11 10 9 8 7 6 \n" in orca("a.bin a.bin weights -rn -k 8")
    tenth = orca("a.bin a.bin weights -rn -k 12").split("\n\n")[10].split("\n")
    assert tenth[0].startswith("  10. Record: ")
    assert [re.sub(r"\d+", "N", line) for line in tenth[1:]] == [
        "      Neighbors: ",
        "        " + "N " * 10,
        "        N N ",
        "      feature importance: ",
        "        x: N.N",
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a.bin a.bin weights -k 3 -kth -n 1", [(6, "784")]),
        ("a.bin a.bin weights -k 3 -kth -avg -n 1 -b 1 -s 2", [(6, "1616")]),
        ("a.bin ./a.bin weights -k 1 -c 16", [(6, "256"), (5, "64")]),
        ("a.bin link.bin weights -k 1 -c 64", [(6, "256")]),
        ("a.bin copy.bin weights -k 1", []),
        ("a.bin copy.bin weights -k 1 -c -1 -n 2", [(1, "0"), (2, "0")]),
        ("a.bin copy.bin weights -k 6 -kth -n 2", [(1, "961"), (6, "961")]),
        ("a.bin a.bin double -k 1 -c 128", [(6, "512")]),
        ("a.bin a.bin double -k 1 -n 1 -woff", [(6, "256")]),
        ("a.bin a.bin double -k 1 -n 1 -m 31 -dmr 1000", [(6, "1000")]),
    ],
)
def test_flags(dprep, orca, folder, line, expected):
    dprep(*LINE, "-snone")
    (folder / "link.bin").hardlink_to("a.bin")
    shutil.copy("a.bin", "copy.bin")
    (folder / "double").write_text("x 2")
    assert scores(orca(line)) == expected


def test_without_weights_a_category_counts_one(dprep, orca):
    dprep("a\na\nb\n", "kind: discrete")
    assert scores(orca("a.bin a.bin weights -k 1 -woff")) == [(3, "1")]


def test_a_name_cannot_send_control_codes_to_the_terminal(dprep, orca):
    dprep(LINE[0], "x\x1b[2J: continuous.")
    assert "\x1b" not in orca("a.bin a.bin weights -rn")


def random_file(rng, rows, numbers, categories):
    values = rng.choice(np.float32([0, 0.5, 1, 3, -989898, 1000]), (rows, numbers))
    codes = rng.choice([-1, 0, 2**30, 2**30 + 1, -(2**31)], (rows, categories))
    return OrcaFile(rng.permutation(rows) + 1, values, codes)


def slow_terms(test, reference, weights, charge):
    left, right = test.numbers[:, None].astype(float), reference.numbers[None]
    absent, other_absent, width = left == -989898, right == -989898, left.shape[2]
    squares = np.where(absent | other_absent, 0, weights[:width] * (left - right) ** 2)
    differing = (test.codes[:, None] != reference.codes[None]) * weights[width:]
    return np.concatenate([squares + (absent != other_absent) * charge, differing], axis=2)


@reusing_the_folder
@given(st.integers(0, 10**6), st.booleans(), st.booleans(), st.integers(1, 9))
def test_agrees_with_the_definition(seed, same, summed, k):
    rng = np.random.default_rng(seed)
    numbers, categories = rng.permutation([rng.integers(1, 4), rng.integers(4)])
    test = random_file(rng, rng.integers(10, 200), numbers, categories)
    reference = test if same else random_file(rng, rng.integers(9, 200), numbers, categories)
    weights = rng.choice([0, 0.25, 1, 4], numbers + categories)  # All sums are exact.
    write_orca_binary("t", [test])
    write_orca_binary("r", [reference])
    Path("w").write_text(" ".join(f"f {weight}" for weight in weights))
    cutoff = rng.choice([0, 1.5])
    chosen = Settings(7, k, summed, cutoff, -989898, 0.5, weighted=True, explained=True)
    found = find_outliers("t", "t" if same else "r", "w", chosen)

    test, reference = (each.take(np.argsort(each.ids)) for each in (test, reference))
    terms, combine = slow_terms(test, reference, weights, 0.5), np.sum if summed else np.max
    distances = terms.sum(axis=2)
    if same:
        np.fill_diagonal(distances, np.inf)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
    terms = np.take_along_axis(terms, nearest[..., None], axis=1)
    expected = combine(terms.sum(axis=2), axis=1)
    top = [row for row in np.argsort(-expected, kind="stable")[:7] if expected[row] > cutoff]
    assert found.ids.tolist() == test.ids[top].tolist()
    assert found.neighbors.tolist() == reference.ids[nearest[top]].tolist()
    np.testing.assert_allclose(found.scores, expected[top])
    without = combine(terms.sum(axis=2, keepdims=True) - terms, axis=1)
    np.testing.assert_allclose(found.importances, (expected[:, None] - without)[top])


def binary(rows, numbers, categories, *values):
    return struct.pack("<3i", rows, numbers, categories) + b"".join(
        struct.pack("<if", row, value) for row, value in enumerate(values, 1)
    )


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        (b"", "bad a.bin weights", "bad is empty"),
        (b"\1\0\0", "a.bin bad weights", "bad is cut short"),
        (binary(3, 1, 0, 1, 2), "bad a.bin weights", "cut short.*36 bytes, but it has 28"),
        (binary(1, 1, 0, 1, 2), "bad a.bin weights", "bad is too long"),
        (binary(*[2**31 - 1] * 3), "bad bad weights", "promises 2,147,483,647 rows"),
        (binary(-1, 1, 0), "bad bad weights", "not an Orca binary file"),
        (binary(0, 1, 0), "bad a.bin weights", "bad has no rows"),
        (binary(1, 0, 1, 5), "bad a.bin weights", "bad has 0 numeric and 1 categorical"),
        (binary(2, 1, 0, 1, np.inf), "bad a.bin weights", "bad, record 2: 'x' is infinite"),
        (b"", "a.data a.bin weights", "looks like text"),
        (b"", "none a.bin weights", "Cannot read none"),
        (b"", ". a.bin weights", "not an ordinary file"),
        (b"", "a.bin a.bin bad", "bad is empty"),
        (b"", "a.bin a.bin a.bin", "not a text file"),
        (b"x -1", "a.bin a.bin bad", "weight of 'x' is '-1'"),
        (b"x nan", "a.bin a.bin bad", "weight of 'x' is 'nan'"),
        (b"x 1 y", "a.bin a.bin bad", "before the weight of 'y'"),
        (b"x 1 y 1", "a.bin a.bin bad", "bad has 2 weights"),
        (b"", "a.bin a.bin weights -k 6", "needs 7 rows.*Set -k to 5"),
        (b"", "a.bin a.bin weights -k 0", "-k: give a whole number of 1 or more"),
        (b"", "a.bin a.bin weights -dmr -1", "-dmr: give a number from 0"),
        (b"", "a.bin a.bin", "required: WEIGHTS"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(dprep, folder, capsys, content, line, message):
    dprep(*LINE)
    (folder / "bad").write_bytes(content)
    assert run(["orca", *line.split()]) == 2
    printed = capsys.readouterr()
    assert not printed.out
    assert re.fullmatch(f"farout: .*{message}.*\n", printed.err)


def test_a_range_of_rows_can_be_read():
    rows = random_file(np.random.default_rng(0), 20, 2, 3)
    write_orca_binary("a.bin", [rows.take(slice(9)), rows.take(slice(9, None))])
    for start, stop in ((0, None), (5, 12), (18, 99), (30, 40)):
        part, expected = read_orca_binary("a.bin", start, stop), rows.take(slice(start, stop))
        for name in ("ids", "numbers", "codes"):
            np.testing.assert_array_equal(getattr(part, name), getattr(expected, name))


@reusing_the_folder
@given(st.binary(min_size=96, max_size=96), st.sampled_from([(8, 1, 1), (8, 2, 0), (9, 1, 1)]))
def test_any_bytes_are_scored_or_refused(body, header):
    Path("a.bin").write_bytes(binary(*header) + body)
    Path("w").write_text("a 1 b 0.4")
    with suppress(FaroutError):
        found = find_outliers("a.bin", "a.bin", "w", Settings(8, 2, True, -1, 0, 0.4, True, True))
        assert len(found.scores) == 8
        assert np.isfinite(found.scores).all()
        assert np.isfinite(found.importances).all()
