"""Time series discords."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from farout.methods.collective.groups import Grouping
from farout.methods.collective.matching import Job, Matcher, whole_windows, windows_of
from farout.methods.collective.period import period_of, seconds_in
from farout.methods.collective.stretches import covering, explain_stretch
from farout.methods.collective.timeline import Points, Timeline, find_by, find_time
from farout.methods.cut import calibrated_cut
from farout.methods.evidence import Explanation, Finding
from farout.methods.parameters import Columns, learned, parameter
from farout.methods.remembered import remembered
from farout.methods.requirements import require
from farout.runtime.arrays import Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix
from farout.table.rhythm import DAY
from farout.table.wording import counted, some_of

_SHORTEST, _SHORTEST_CHOSEN, _LONGEST_GUESSED = 3, 12, 64
_FEWEST_WINDOWS_ALONE = 4  # A shorter series has too little of its own to be matched with.
_GAP_KEPT_FOR_PERIOD = 256


@dataclass(kw_only=True, eq=False)
class Discord(Grouping):
    """Stretches of a time series whose shape occurs nowhere else in it.

    Every window of the series is set beside its nearest match that does not overlap it. `find`
    gives the exact top n that do not overlap each other, without settling every distance. A row's
    score is the largest distance of the windows that hold it.
    """

    citation = "Keogh, Lin and Fu, ICDM 2005; Yeh et al., ICDM 2016"

    window: int | str | None = parameter(
        None, "Rows in a stretch, or a duration such as 1d; by default the period.", at_least=3
    )
    time: str | None = parameter(
        None, "The column that orders the rows; by default the date column, or the rows' order."
    )
    by: Columns = parameter((), "The columns that tell one series from another.")
    normalize: bool | None = parameter(
        None, "Compare shapes alone. By default so, unless there is no window and no period."
    )
    pooled: bool = parameter(False, "Look for a match in every series, not only a stretch's own.")
    fill: int | None = parameter(
        None, "Bridge up to so many missing steps; by default a 20th of the window.", at_least=0
    )
    columns: Ints = learned()
    length: int = learned()
    by_shape: bool = learned()
    step: float | None = learned()
    bridged: int = learned()
    timeline: Timeline = learned()
    remarks: list[str] = learned()
    _last: tuple[Matrix, Timeline, Matcher] | None = remembered()

    def held_out(self) -> tuple[str, ...]:
        return (*self.by, *([self.time] if self.time else []))

    def fit(self, data: Matrix) -> None:
        self.remarks = []
        self._choose_columns(data)
        points = Points(data, self.columns, self.time, self.by)
        self.step = points.usual_step() if self.time else None
        said = len(self.remarks)
        left_out = self._lay_out(data, points, self.fill)
        if 2 * left_out > len(points.rows) and self.fill is None:
            self.remarks[said:] = ["Most stretches have gaps, so the gaps are closed up."]
            self.step = None
            left_out = self._lay_out(data, points, len(data))
        elif self.time and self.step is None:
            self.remarks.append(f"{self.time} has no even step, so each row counts as one step.")
        counts = {
            "Averaged with another row at the same time": points.repeats,
            f"Scored 0, for a blank {self.time}": points.untimed,
            "Scored 0, for lying in no whole window": left_out,
        }
        self.remarks += [f"{what}: {counted(n, 'row')}." for what, n in counts.items() if n]
        if 2 * self.length > self.timeline.values.shape[1]:
            raise FaroutError(
                f"A window of {self.length:,} rows and its match need {2 * self.length:,} rows, "
                f"but there are {len(data):,}. Set a shorter window, or use more rows."
            )
        starts = np.flatnonzero(whole_windows(self.timeline.values, self.length))
        if not len(starts) or starts[-1] - starts[0] < self.length:
            raise FaroutError(
                f"There are no two separate stretches of {self.length:,} rows without a gap. "
                "Set a shorter window, or a larger fill."
            )
        self._last = data, self.timeline, self._match(data, self.timeline)

    def score(self, data: Matrix) -> Floats:
        timeline, matcher = self._matcher(data)
        largest = covering(matcher.distances, self.length)
        return np.where(timeline.steps >= 0, largest[timeline.steps], 0.0)

    def find(self, data: Matrix, n: int) -> list[Finding]:
        timeline, matcher = self._matcher(data)
        starts, matches = matcher.discords(n)
        scores = np.sqrt(matcher.squares(starts, matches).sum(axis=1))
        found = []
        for at in np.lexsort((starts, -scores)):
            members = timeline.rows_in(starts[at], starts[at] + self.length)
            explanation = explain_stretch(self, data, timeline, matcher, starts[at], matches[at])
            if len(members):
                found.append(Finding(int(members[0]), float(scores[at]), explanation, members))
        return found

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        timeline, matcher = self._matcher(data)
        explanations = []
        for step in timeline.steps[rows]:
            first = max(step - self.length + 1, 0)
            distances = matcher.distances[first : step + 1]
            if distances.max(initial=-1) < 0:
                summary = "in no whole stretch that has a match"
                explanations.append(Explanation(np.zeros(len(data.features)), [], None, summary))
                continue
            start = int(first + distances.argmax())
            match = matcher.matches[start]
            explanations.append(explain_stretch(self, data, timeline, matcher, start, match))
        return explanations

    def default_cut(self, scores: Floats) -> float:
        """The rows of a window share its score, so only one score a window counts."""
        return calibrated_cut(np.sort(scores)[:: -self.length])

    def notes(self) -> list[str]:
        return self.remarks

    def check(self, like: Matrix) -> None:
        values, bounds = self.timeline.values, self.timeline.bounds
        require(self.columns.ndim == 1 and len(self.columns) > 0 and self.bridged >= 0)
        require(self.columns.min() >= 0 and self.columns.max() < like.number_count)
        require(values.ndim == 2 and len(values) == len(self.columns))
        require(_SHORTEST <= self.length < values.shape[1] and np.isnan(values[:, -1]).all())
        require(bounds.shape == (len(self.timeline.names) + 1,) and all(np.diff(bounds) > 0))
        require(self.timeline.steps.ndim == 1)
        require(bounds[0] == 0 and bounds[-1] == values.shape[1])
        require(self.step is None or self.step > 0)

    def _choose_columns(self, data: Matrix) -> None:
        if self.time is None and data.table is not None and (time := find_time(data.table)):
            self.time = time
            self.remarks.append(f"Rows are taken in order of {time}.")
        if self.time and not self.by and data.table and (by := find_by(data, self.time)):
            self.by = by
            self.remarks.append(f"Each {by[0]} is taken as a series of its own.")
        judged = {j: f for j, f in enumerate(data.features) if f.column not in self.held_out()}
        numbers = [j for j, f in judged.items() if f.part == "value" and not f.is_category]
        if not numbers:
            raise FaroutError("discord needs a column of numbers to follow, and there is none.")
        blanks = data.summary.blanks[numbers]
        self.columns = np.array(numbers)[blanks <= max(len(data) / 2, blanks.min())]
        used = {judged[j].column for j in self.columns}
        if others := sorted({feature.column for feature in judged.values()} - used):
            self.remarks.append(f"Left out, as not numbers or mostly blank: {some_of(others, 8)}.")

    def _choose_length(self, data: Matrix, points: Points) -> int:
        self.by_shape = self.normalize is not False
        if isinstance(self.window, int):
            return self.window
        cells = data.table.series(self.time) if self.time and data.table else None
        is_dated = cells is not None and cells.dtype.is_temporal()
        if self.window is not None:
            seconds = seconds_in(self.window)
            if not is_dated:
                raise FaroutError(
                    f"A window of {self.window} needs a column of dates. Name one as time, or "
                    "give the window as a number of rows."
                )
            length = round(seconds / self.step) if self.step else points.count_within(seconds)
            if length < _SHORTEST:
                raise FaroutError(
                    f"A window of {self.window} holds {counted(length, 'row')}, too few to have "
                    "a shape. Set a longer one."
                )
            self.remarks.append(f"A window of {self.window} is {length:,} rows.")
            return length
        timeline = points.lay_out(self.step, _GAP_KEPT_FOR_PERIOD)
        longest = np.diff(timeline.bounds).argmax()
        values = timeline.values[:, slice(*timeline.bounds[longest : longest + 2])]
        day = round(DAY / self.step) if is_dated and self.step else 0
        if period := period_of(values):
            period = day if abs(period - day) <= 0.05 * day else period
            length = period * -(-min(_SHORTEST_CHOSEN, values.shape[1] // 4) // period)
            why = f"the series repeats every {period:,}"
        elif _SHORTEST_CHOSEN <= day <= values.shape[1] // 8:
            length, why = day, "that is a day, and the series shows no period"
        else:
            length = min(len(points.clock) // 10, values.shape[1] // 2, _LONGEST_GUESSED)
            why = "a guess, for the series shows no period"
        length = max(length, _SHORTEST)
        self.remarks.append(f"The window is {length:,} rows: {why}. Set window to change it.")
        if not period and self.normalize is None:  # No shape recurs, so each would look new.
            self.by_shape = False
            self.remarks.append("Levels count too. For shapes alone, set normalize=true.")
        return length

    def _lay_out(self, data: Matrix, points: Points, fill: int | None) -> int:
        """Choose the window and set the timeline. Gives the rows that are in no whole window."""
        self.length = length = self._choose_length(data, points)
        self.bridged = max(length // 20, min(length // 4, 2)) if fill is None else fill
        self.bridged = min(self.bridged, len(data))
        self.timeline = timeline = points.lay_out(self.step, self.bridged)
        if length > timeline.values.shape[1]:
            return len(points.rows)
        held = covering(whole_windows(timeline.values, length).astype(np.float64), length)
        return int(np.count_nonzero(held[timeline.steps[points.rows]] == 0))

    def _matcher(self, data: Matrix) -> tuple[Timeline, Matcher]:
        """The series of `data`, and a search of its windows."""
        if (last := self._last) is None or last[0] is not data:
            points = Points(data, self.columns, self.time, self.by)
            timeline = points.lay_out(self.step, self.bridged)
            last = self._last = data, timeline, self._match(data, timeline)
        return last[1:]

    def _match(self, data: Matrix, timeline: Timeline) -> Matcher:
        """New series are laid before the fitted ones, and look for their matches there."""
        values, shift = self.timeline.values, 0
        if data.foreign or not np.array_equal(timeline.values, values, equal_nan=True):
            if not whole_windows(timeline.values, self.length).any():
                raise FaroutError(
                    f"The new rows hold no stretch of {self.length:,} without a gap, which is "
                    "the window. Give more rows."
                )
            values, shift = np.hstack([timeline.values, values]), timeline.values.shape[1]
        factors = np.sqrt(data.weights[self.columns])
        factors = factors if self.by_shape else factors / data.spread[self.columns]
        windows = windows_of(values, self.length, factors, self.by_shape)
        return Matcher(windows, self._jobs(timeline, shift))

    def _jobs(self, timeline: Timeline, shift: int) -> list[Job]:
        """Where each series looks for matches: in its own fitted steps, or failing that in all."""
        bounds = (self.timeline.bounds + shift).tolist()
        numbers = {name: number for number, name in enumerate(self.timeline.names)}
        jobs: list[Job] = []
        for number, (first, last) in enumerate(pairwise(timeline.bounds.tolist())):
            own = numbers.get(timeline.names[number]) if shift else number
            among = (0, 0) if own is None or self.pooled else (bounds[own], bounds[own + 1])
            if among[1] - among[0] <= _FEWEST_WINDOWS_ALONE * self.length:
                among = bounds[0], bounds[-1]
            if jobs and jobs[-1][2:] == among:
                first = jobs.pop().first
            jobs.append(Job(first, last, *among))
        return jobs
