"""What only a real process shows: imports, signals and pipes."""

import json
import os
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

FAROUT = [sys.executable, "-m", "farout"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


def run_and_list_imports(*arguments, **options):
    command = [sys.executable, "-X", "importtime", "-m", "farout", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True, **options)
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_loads_nothing_heavy():
    out, imported = run_and_list_imports("find", "--help")
    assert "--method" in out
    assert not imported & {"numpy", "numba", "polars"}


def test_version(farout):
    assert farout("--version").out.strip() == version("farout")


def test_the_default_command_reads_standard_input_and_loads_only_what_it_needs(expenses):
    out, imported = run_and_list_imports("-", "--format", "json", input=expenses.read_text())
    assert json.loads(out)["rows_read"] == 600
    assert not imported & {"sklearn", "scipy.stats", "pandas", "plotly", "jinja2"}


@posix_only
@pytest.mark.parametrize("format", ["table", "json"])
def test_a_closed_pipe_is_quiet(expenses, format):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*FAROUT, "columns", expenses, "--format", format]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 141
    assert "pipe" not in done.stderr.lower()


@posix_only
def test_ctrl_c_is_quiet():
    process = subprocess.Popen(
        [*FAROUT, "columns", "-"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    with process:
        # More than a pipe holds, so the command is reading by the time that this returns.
        process.stdin.write(b"1,2\n" * 100_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=90) == 130
        assert process.stderr.read() == b""
