"""`find`, `score` and `fit` for a table that is past the memory limit, or is sent to a cluster."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from farout.api.request import Request
from farout.api.scored import Written
from farout.methods.model import Model
from farout.report.findings import Findings, files_behind, notes_on
from farout.report.frames import Library
from farout.runtime.arrays import Floats
from farout.runtime.errors import FaroutError
from farout.runtime.files import PathLike
from farout.scale.budget import describe_size, is_dask_frame, memory_limit
from farout.scale.exact import Exact
from farout.scale.fitting import EXACT, Recipe, check_model, fit_on_sample
from farout.scale.job import Job, open_job
from farout.scale.judging import Judge, SavedScores
from farout.scale.output import print_scored, write_scored
from farout.scale.survey import survey_table
from farout.table.load import files_of, names_files, source_name


def find_in_parts(request: Request, data: Any, n: int) -> Findings:
    with _prepared(request, data) as prepared:
        source = prepared.survey.source
        findings = prepared.find(min(n, source.rows))
        if is_dask_frame(data) and len(findings) and data.index.name is not None:
            from farout.scale.cluster import index_labels

            # The findings' own rows come first in their excerpt, in ascending order.
            findings.library = Library(index=index_labels(source, np.sort(findings.rows)))
        return findings


def score_in_parts(request: Request, data: Any) -> Floats:
    with _prepared(request, data) as prepared:
        judge = SavedScores(prepared) if isinstance(prepared, Exact) else prepared
        scores, filled = np.empty(judge.survey.source.rows), 0
        for some in judge.scores():
            scores[filled : (filled := filled + len(some))] = some
        return scores


def write_in_parts(
    request: Request,
    data: Any,
    output: PathLike | Callable[[str], object],
    inputs: Iterable[PathLike],
) -> Written:
    """Write the scored table to a file or a stream."""
    with _prepared(request, data) as prepared:
        judge = SavedScores(prepared) if isinstance(prepared, Exact) else prepared
        model, source, table = judge.model, judge.survey.source, judge.survey.table
        if callable(output):
            outliers = print_scored(source, judge.scorer, model.cut, output)
        else:
            protected = [*inputs, *files_behind(model, table)]
            outliers = write_scored(source, judge.scorer, model.cut, output, protected)
        notes = [*notes_on(model, table), source.job.note()]
        return Written(source.rows, outliers, model.cut, notes)


def fit_in_parts(request: Request, data: Any) -> Model:
    """A model from a sample, which can judge other rows."""
    recipe = _recipe(request, data)
    recipe.check(_why(request, data), to_keep=True)
    with _job(request, data) as job:
        return fit_on_sample(survey_table(job, data, recipe.options, request.seed), recipe)[1]


@contextmanager
def _prepared(request: Request, data: Any) -> Iterator[Exact | Judge]:
    """Whatever cannot be done is refused before any of the table is read."""
    why = _why(request, data)
    if (model := request.other_model(data)) is not None:
        check_model(model, why)
        with _job(request, data) as job:
            survey = survey_table(job, data, model.options, request.seed, model.encoding.columns)
            yield Judge(survey, model, foreign=request.model is None)
        return
    recipe = _recipe(request, data)
    recipe.check(why)
    with _job(request, data) as job:
        survey = survey_table(job, data, recipe.options, request.seed)
        if recipe.name in EXACT:
            yield Exact(survey, recipe)
        else:
            yield Judge(*fit_on_sample(survey, recipe), own=True)


@contextmanager
def _job(request: Request, data: Any) -> Iterator[Job]:
    client = request.client
    if is_dask_frame(data):
        client = client or _default_client()
    elif not names_files(data) or not files_of(data):
        raise FaroutError(
            "A cluster reads its own data. Give it a file, a folder or a Dask frame, "
            "or leave out the client."
        )
    with open_job(request.memory, client, request.scratch) as job:
        yield job


def _recipe(request: Request, data: Any) -> Recipe:
    name, settings = request.method_and_settings(data)
    options, weights = request.read_options(data), request.weights_by_name(data)
    return Recipe(str(name).casefold(), settings, options, request.scale, weights)


def _default_client() -> Any:
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        raise FaroutError("A Dask frame needs a client. Pass client=, or client='local'.") from None


def _why(request: Request, data: Any) -> str:
    if request.client is not None or is_dask_frame(data):
        return "On a cluster no process holds the whole table"
    return f"{source_name(data)} does not fit in {describe_size(memory_limit(request.memory))}"
