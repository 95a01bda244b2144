"""Fit and keep a model without an estimator, which would import scikit-learn."""

from typing import Any

from farout.api.request import Request
from farout.methods.archive import save_model
from farout.methods.model import Model
from farout.runtime.blocks import using_threads
from farout.runtime.files import PathLike, check_output


def fit_and_save(
    data: Any, path: PathLike, *, threads: int | None = None, **arguments: Any
) -> Model:
    """Fit a model and write it to `path`. The arguments are those of `score` that fitting uses."""
    check_output(path)
    with using_threads(threads):
        request = Request.of(**arguments)
        if request.in_parts(data):
            from farout.api.large import fit_in_parts

            model = fit_in_parts(request, data)
        else:
            model, _ = request.fit(data)
        save_model(model, path)
    return model
