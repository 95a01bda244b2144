"""Density under a Gaussian mixture."""

from dataclasses import dataclass

import numpy as np

from farout.methods.parameters import learned, parameter
from farout.methods.requirements import require_shapes
from farout.methods.statistical.columns import numbers_only
from farout.methods.statistical.elliptical import Elliptical
from farout.methods.statistical.gaussian import Gaussian, moments, sample_of
from farout.runtime.arrays import Floats
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_MOST_CHOSEN = 8
_FITTED_ROWS = 5000
_MOST_ROUNDS = 50
_TINY_SHARE = 0.05
_TINY_ROWS = 5
# Each component gets this share of the whole covariance, so that none collapses on tied values.
_SMOOTHING = 0.02

Fit = tuple[list[Gaussian], Floats, float]  # Components, their shares, and the BIC.


@dataclass(kw_only=True, eq=False)
class Mixture(Elliptical):
    """Rows that fit none of several elliptical clouds.

    The score is the negative log density under a Gaussian mixture. A tiny component is dropped,
    so that it cannot make its own rows normal.
    """

    citation = "Dempster, Laird and Rubin, JRSS B 1977; Schwarz, Annals of Statistics 1978"

    components: int | None = parameter(
        None, "How many Gaussians to fit; chosen by BIC if none.", at_least=1, at_most=100
    )
    shares: Floats = learned()
    log_units: float = learned()  # Takes the density from standardised to scaled columns.

    def fit(self, data: Matrix) -> None:
        self.remarks = numbers_only(data, "mixture")
        self._learn_units(data, data.summary.mean, data.summary.deviation)
        self._refuse_wide(data, "mixture")
        rows = self._rows(data)
        if (self.components or 1) > len(rows):
            raise FaroutError(f"components must be at most the number of rows, {len(rows):,}.")
        self.log_units = float(np.log(self.unit / data.spread)[self.varying].sum())
        whole = self._fit_whole(data)
        gaussians = [whole]
        shares: Floats = np.ones(1)
        if self.components != 1:
            sample = sample_of(rows, max(_FITTED_ROWS, 20 * rows.shape[1]), self.seed)
            if len((found := self._search(whole.offsets(sample) + whole.mean, whole))[0]) > 1:
                gaussians, shares, _ = found
            if len(sample) < len(rows) and len(gaussians) > 1:
                self.remarks.append(f"The mixture was fitted to {len(sample):,} of the rows.")
        tiny = max(min(_TINY_SHARE, 0.25 / len(shares)), _TINY_ROWS / len(rows))
        kept = np.flatnonzero(shares >= min(tiny, shares.max()))
        self.gaussians, self.shares = (
            [gaussians[i] for i in kept],
            shares[kept] / shares[kept].sum(),
        )
        self.remarks.append(f"Components: {len(shares)} fitted, {len(kept)} large enough to keep.")

    def score(self, data: Matrix) -> Floats:
        return self._score_by_blocks(data)

    def check(self, like: Matrix) -> None:
        super().check(like)
        require_shapes((len(self.gaussians),), self.shares)

    def _score_rows(self, rows: Floats, changes: Floats) -> Floats:
        logs = _log_densities(rows, self.gaussians, self.shares)
        return self.log_units + changes / 2 - _log_total(logs)

    def _search(self, rows: Floats, whole: Gaussian) -> Fit:
        """Split one component at a time, until there are enough or BIC stops falling."""
        smoothing = _SMOOTHING * (whole.axes * whole.variances) @ whole.axes.T
        best: Fit = [whole], np.ones(1), _bic(rows, _log_densities(rows, [whole], np.ones(1)))
        # A component needs more rows than columns.
        most = min(_MOST_CHOSEN, len(rows) // (2 * rows.shape[1] + 2))
        latest, misses = best, 0
        for _ in range(1, self.components or most):
            latest = _refine(rows, _split_widest(rows, *latest[:2]), smoothing)
            if self.components or latest[2] < best[2]:
                best, misses = latest, 0
            elif (misses := misses + 1) == 2:
                break
        return best


def _log_densities(rows: Floats, gaussians: list[Gaussian], shares: Floats) -> Floats:
    """Components by rows. A blank is scored at its expected value, plus its expected distance."""
    blanks = np.isnan(rows).sum(axis=1) + rows.shape[1] * np.log(2 * np.pi)
    terms = np.array([each.squared_distances(rows) + each.log_volume for each in gaussians])
    return np.log(shares)[:, None] - (terms + blanks) / 2


def _log_total(logs: Floats) -> Floats:
    top = logs.max(axis=0)
    return top + np.log(np.exp(logs - top).sum(axis=0))


def _bic(rows: Floats, logs: Floats) -> float:
    count, width = rows.shape
    free = len(logs) * (1 + width + width * (width + 1) / 2) - 1
    return float(free * np.log(count) - 2 * _log_total(logs).sum())


def _split_widest(rows: Floats, gaussians: list[Gaussian], shares: Floats) -> Floats:
    """Memberships with the component of most scatter cut across its longest axis."""
    logs = _log_densities(rows, gaussians, shares)
    members = np.exp(logs - _log_total(logs))
    widest = int(np.argmax(shares * [each.variances[0] for each in gaussians]))
    beyond = (rows - gaussians[widest].mean) @ gaussians[widest].axes[:, 0] > 0
    halves = members[widest] * np.array([beyond, ~beyond])
    return np.concatenate([np.delete(members, widest, axis=0), halves])


def _refine(rows: Floats, members: Floats, smoothing: Floats) -> Fit:
    """Expectation and maximisation, from these memberships."""
    previous = -np.inf
    for _ in range(_MOST_ROUNDS):
        members = members[members.sum(axis=1) > 1e-6]
        shares = members.sum(axis=1) / members.sum()
        estimates = (moments(rows, weights) for weights in members)
        gaussians = [Gaussian.of(mean, scatter + smoothing) for mean, scatter in estimates]
        logs = _log_densities(rows, gaussians, shares)
        totals = _log_total(logs)
        if totals.mean() - previous < 1e-3:
            break
        previous, members = totals.mean(), np.exp(np.maximum(logs - totals, -100))
    return gaussians, shares, _bic(rows, logs)
