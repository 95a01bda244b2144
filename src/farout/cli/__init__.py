"""The command line: argument parsing and terminal output.

Everything heavy is imported inside the command that needs it, so that `--help` is quick.
"""

from farout.cli.process import main, run

__all__ = ["main", "run"]
