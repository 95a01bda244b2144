import pytest

from farout.cli.orca import run_dprep, run_orca


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """dprep writes its weights into the current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def orca(capsys):
    def run(line):
        run_orca(line.split())
        return capsys.readouterr().out

    return run


@pytest.fixture
def dprep(capsys, folder):
    """Make a.bin from the text of a data file and a fields file, and return the notes."""

    def run(data, fields, flags="-norand -snone"):
        for name, content in (("a.data", data), ("a.fields", fields)):
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        run_dprep(["a.data", "a.fields", "a.bin", *flags.split()])
        printed = capsys.readouterr()
        assert not printed.out
        return printed.err

    return run
