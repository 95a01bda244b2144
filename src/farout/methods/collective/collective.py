"""Groups of rows that are strange together."""

import math
from dataclasses import dataclass

import numpy as np

from farout.methods.base import highest
from farout.methods.collective.clumps import Clumps
from farout.methods.collective.groups import Grouping, Groups, groups_of
from farout.methods.collective.habits import Habits, Verdicts
from farout.methods.cut import calibrated_cut
from farout.methods.evidence import Explanation, Finding
from farout.methods.parameters import Columns, learned, parameter
from farout.methods.remembered import remembered
from farout.methods.requirements import require
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix
from farout.table.wording import counted

_LEAST_TIGHTNESS = 2.5
_FALSE_ALARMS = 0.02  # The chance that some ordinary group passes the cut.


@dataclass(kw_only=True, eq=False)
class Collective(Grouping):
    """Groups whose rows are each ordinary, but together are not.

    With `by`, a group's score is the surprise, in nats, of how many of its rows fall in some range
    of values, allowing for its size and for how much groups usually differ. Without, it finds
    clumps in the neighbour graph, and scores the log of how many times tighter than their
    surroundings they are, less what chance gives a clump of that size. Rows share their group's
    score.
    """

    citation = "Kulldorff, Communications in Statistics 1997; Hartigan, Clustering Algorithms 1975"

    by: Columns = parameter((), "The columns that name a row's group; none to discover groups.")
    largest: float = parameter(
        0.1, "The largest share of the rows that a discovered group may hold.", above=0, at_most=0.5
    )
    usual: Habits | Clumps = learned()
    cut: float = learned()
    remarks: list[str] = learned()
    _last: tuple[Matrix, Groups, Verdicts] | None = remembered()

    def held_out(self) -> tuple[str, ...]:
        return self.by

    def fit(self, data: Matrix) -> None:
        self._last = None
        if not self.by:
            self.usual, self.cut = Clumps.of(data, self.largest), math.log(_LEAST_TIGHTNESS)
            found = counted(len(self.usual.scores), "clump")
            self.remarks = [f"Found {found}. To judge given groups instead, set by."]
            return
        groups, named = groups_of(data, self.by), ", ".join(self.by)
        sizes = np.diff(groups.starts)
        if not data.features:
            raise FaroutError(f"There is no column besides {named} to judge its groups by.")
        if len(sizes) < 2 or sizes.max() < 2:
            fault = "the same in every row" if len(sizes) < 2 else "different in every row"
            raise FaroutError(
                f"{named} is {fault}, so it makes no groups. Set by to another column."
            )
        self.usual = Habits.of(data, groups)
        scores = self._verdicts(data, self.usual, groups)[1].scores
        by_chance = math.log(len(sizes) * len(self.usual.views) / _FALSE_ALARMS)
        self.cut = max(by_chance, min(calibrated_cut(scores), 2 * by_chance))
        self.remarks = [
            f"{len(sizes):,} groups by {named}, of {sizes.min():,} to {sizes.max():,} rows."
        ]
        if blank := sizes[groups.nameless()].sum():
            self.remarks.append(f"Scored 0, for a blank {named}: {counted(blank, 'row')}.")

    def score(self, data: Matrix) -> Floats:
        ids, scores = self._groups(data)
        return np.append(scores, 0)[ids]

    def find(self, data: Matrix, n: int) -> list[Finding]:
        ids, scores = self._groups(data)
        groups = Groups(ids + 1) if self._last is None else self._last[1]
        firsts = np.full(len(scores) + 1, len(ids))
        firsts[ids[::-1]] = np.arange(len(ids))[::-1]
        firsts = np.sort(firsts[:-1][(firsts[:-1] < len(ids)) & (scores > 0)])
        found = []
        for row in firsts[highest(scores[ids[firsts]], n)].tolist():
            members = groups.rows_of(groups.ids[row])
            explanation = self._explain(data, members, ids[row])
            found.append(Finding(row, float(scores[ids[row]]), explanation, members))
        return found

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        ids, _ = self._groups(data)
        return [self._explain(data, rows[at : at + 1], ids[row]) for at, row in enumerate(rows)]

    def default_cut(self, scores: Floats) -> float:
        return self.cut

    def notes(self) -> list[str]:
        return self.remarks

    def check(self, like: Matrix) -> None:
        require(isinstance(self.usual, Habits) == bool(self.by))
        self.usual.check(like)

    def _groups(self, data: Matrix) -> tuple[Ints, Floats]:
        """Each row's group or -1, and each group's score."""
        if isinstance(self.usual, Clumps):
            return self.usual.assign(data), self.usual.scores
        groups, verdicts = self._verdicts(data, self.usual)
        return groups.ids, verdicts.scores

    def _verdicts(
        self, data: Matrix, habits: Habits, groups: Groups | None = None
    ) -> tuple[Groups, Verdicts]:
        if (last := self._last) is None or last[0] is not data:
            groups = groups or groups_of(data, self.by)
            verdicts, nameless = habits.judge(data, groups), groups.nameless()
            verdicts.scores[nameless] = verdicts.parts[:, nameless] = 0
            last = self._last = data, groups, verdicts
        return last[1:]

    def _explain(self, data: Matrix, rows: Ints, group: int) -> Explanation:
        if isinstance(self.usual, Habits):
            return self.usual.explain(data, *self._verdicts(data, self.usual), group)
        if group < 0:
            return Explanation(np.zeros(len(data.features)), [], None, "in no clump")
        return self.usual.explain(data, rows, group)
