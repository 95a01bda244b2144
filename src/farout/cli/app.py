"""The commands. Each imports what it needs when it runs, so that help is quick."""

import os
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from farout.cli.options import (
    METHOD,
    OUTPUT,
    FailOnOutliers,
    File,
    Fitting,
    Format,
    Judging,
    Reading,
    Tuning,
    option,
    protected,
)
from farout.cli.streams import emit, tell
from farout.runtime.errors import FaroutError, unknown_name
from farout.runtime.files import check_output

OUTLIERS_FOUND = 1

app = App(
    name="farout",
    help="Find the strangest rows of a table, and say why.\n\n"
    "`farout FILE` is `farout find FILE`. `farout find --help` lists its options.",
    usage="Usage: farout FILE [OPTIONS]\n       farout COMMAND ...",
    help_format="plaintext",
    default_parameter=Parameter(
        show_default=False,
        negative_iterable=(),
        negative_bool=(),
        negative_none=(),
        json_list=False,
        json_dict=False,
    ),
)
app.command("farout.cli.orca:run_orca", name="orca", help="Orca's flags, files and output.")
app.command("farout.cli.orca:run_dprep", name="dprep", help="DPrep's flags, files and output.")


def parse_and_run(arguments: list[str]) -> int | None:
    if arguments and arguments[0] not in app:
        _refuse_misspelt_command(arguments)
        arguments = ["find", *arguments]
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
    except UnusedCliTokensError as error:
        extra = (error.unused_tokens or [""])[0]
        raise FaroutError(
            f"{extra!r} is one argument too many. Repeat an option for each of its values, and "
            "give several files as a folder or as a pattern in quotes."
        ) from None
    except CycloptsError as error:
        problem = " ".join(str(error).split())
        problem += "" if problem.endswith((".", "?")) else "."
        raise FaroutError(f"{problem} See `farout {arguments[0]} --help`.") from None
    status: int | None = command(*bound.args, **bound.kwargs)
    return status


def _refuse_misspelt_command(arguments: list[str]) -> None:
    word, rest = arguments[0], arguments[1:]
    if word.isalpha() and not os.path.exists(word) and rest and not rest[0].startswith("-"):
        raise unknown_name("command", word, (name for name in app if name.isalpha()))


@app.command(sort_key=1)
def find(
    file: File,
    /,
    *,
    n: Annotated[
        int, option(OUTPUT, "How many rows to show.", "N", name="-n", show_default=True)
    ] = 30,
    format: Format = "table",
    report: Annotated[
        str | None, option(OUTPUT, "Also write a report to share, as one file.", "OUT.html")
    ] = None,
    fail_on_outliers: FailOnOutliers = False,
    judging: Judging | None = None,
) -> int:
    """Show the strangest rows, with reasons."""
    judging = judging or Judging()
    arguments = judging.arguments()
    if report is not None:
        check_output(report, protected(file, judging.reference, judging.model))
    from farout.api import functions
    from farout.cli.terminal import show_findings
    from farout.runtime.blocks import using_threads

    with using_threads(judging.tuning.threads):
        findings = functions.find(file, n, **arguments)
        failed = fail_on_outliers and findings.model.is_outlier(findings.scores).any()
        if report is not None:
            findings.report(report)
    tell(findings.notes)
    if format == "table":
        show_findings(findings)
    else:
        emit(findings.to_json() if format == "json" else findings.to_csv())
    if failed:
        tell([f"There are outliers: rows that score above {findings.model.cut:.4g}."])
    return OUTLIERS_FOUND if failed else 0


@app.command(sort_key=2)
def score(
    file: File,
    /,
    *,
    output: Annotated[
        str,
        option(OUTPUT, "A .csv, .tsv or .parquet file, or - to print CSV.", "OUT", alias="-o"),
    ] = "-",
    fail_on_outliers: FailOnOutliers = False,
    judging: Judging | None = None,
) -> int:
    """Write every row and column, with `score` and `outlier` added."""
    judging = judging or Judging()
    arguments, inputs = judging.arguments(), protected(file, judging.reference, judging.model)
    from farout.api.scored import write_scores
    from farout.table.writing import check_format

    if output != "-":
        check_output(output, inputs)
        check_format(output)
    done = write_scores(file, emit if output == "-" else output, inputs, **arguments)
    tell(
        [
            *done.notes,
            f"Outliers: {done.outliers:,} of {done.rows:,} rows score above {done.cut:.4g}.",
        ]
    )
    return OUTLIERS_FOUND if fail_on_outliers and done.outliers else 0


@app.command(sort_key=3)
def fit(
    file: File,
    /,
    *,
    output: Annotated[str, option(OUTPUT, "The model file to write.", "MODEL", alias="-o")],
    fitting: Fitting | None = None,
) -> None:
    """Save a model, to judge later files by with --model."""
    arguments = (fitting or Fitting()).arguments()
    if output == "-":
        raise FaroutError("A model is not text, so it cannot be printed. Give -o a file name.")
    check_output(output, protected(file))
    from farout.api.saving import fit_and_save
    from farout.report.findings import notes_on

    model = fit_and_save(file, output, **arguments)
    tell([*notes_on(model), f"Saved the {model.name} model as {output}."])


@app.command(sort_key=4)
def evaluate(
    file: File,
    /,
    *,
    labels: Annotated[
        str, option(METHOD, "The column that marks outliers with 1 and others with 0.", "COLUMN")
    ],
    method: Annotated[
        tuple[str, ...], option(METHOD, "The methods to compare, with commas between.", "NAMES")
    ] = (),
    n: Annotated[
        int | None,
        option(OUTPUT, "Precision among so many rows, or as many as are marked.", "N", name="-n"),
    ] = None,
    format: Format = "table",
    tuning: Tuning | None = None,
    reading: Reading | None = None,
) -> None:
    """Compare methods on a table whose outliers are known."""
    arguments = (reading or Reading()).arguments() | (tuning or Tuning()).arguments()
    if names := [name.strip() for names in method for name in names.split(",")]:
        arguments["methods"] = names
    import farout
    from farout.cli.listings import show_evaluation

    show_evaluation(farout.evaluate(file, labels, n=n, **arguments), format)


@app.command(sort_key=5)
def columns(file: File, /, *, format: Format = "table", reading: Reading | None = None) -> None:
    """Show how each column was read, and which are left out and why."""
    arguments = (reading or Reading()).arguments()
    from farout.api.request import Request
    from farout.cli.listings import show_columns
    from farout.table.load import load_table

    table = load_table(file, Request.of(**arguments).read_options(file))
    tell(table.notes)
    show_columns(table, format)


@app.command(sort_key=6)
def methods(
    name: Annotated[str | None, Parameter(help="Show this method in full.")] = None, /
) -> None:
    """List the methods and what each is good for, or show one's parameters."""
    from farout.cli.listings import show_method, show_methods

    if name is None:
        show_methods()
    else:
        show_method(name)
