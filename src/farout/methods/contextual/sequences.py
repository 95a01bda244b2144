"""What the methods for sequences of events share: finding the sequences, and counting steps."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import polars as pl

from farout.methods.collective.groups import Grouping, name_of_group
from farout.methods.evidence import Evidence, Explanation, OneOf, Remark
from farout.methods.parameters import Columns, learned, parameter
from farout.runtime.arrays import Bools, Floats, Ints
from farout.runtime.errors import FaroutError
from farout.table.features import Feature
from farout.table.matrix import Matrix
from farout.table.model import Table

_MOST_LISTED = 4
_MOST_HISTORY = 4
_SELDOM = 3.0  # The surprise of one time in twenty.
_PRIOR_STEPS = np.array([0.25, 1, 4, 16, 64])


@dataclass(frozen=True, eq=False)
class Steps:
    """Rows in order of sequence and time: their event codes and places in their sequences."""

    rows: Ints
    events: Ints
    depths: Ints

    @property
    def continues(self) -> Bools:
        """Whether another step follows each in its sequence."""
        return np.append(self.depths[1:] > 0, False)

    def earlier(self, lag: int, start: int) -> Ints:
        """The event so many steps before each, or `start` before the first."""
        return np.where(self.depths >= lag, np.roll(self.events, lag), start)


@dataclass(frozen=True, eq=False)
class Counts:
    """How often each event followed each state, as sorted keys of state x width + event."""

    keys: Ints
    counts: Ints
    prior_steps: float

    def look_up(self, states: Ints, events: Ints, width: int) -> tuple[Ints, Ints]:
        """The count of each step, and of all steps from its state."""
        sums = np.append(0, np.cumsum(self.counts))
        keys, which = np.unique(states * width + events, return_inverse=True)
        first = keys // width * width
        ends = (first, keys, keys + 1, first + width)
        low, own, after, high = (sums[np.searchsorted(self.keys, end)] for end in ends)
        return (after - own)[which], (high - low)[which]


@dataclass(kw_only=True, eq=False)
class SequenceMethod(Grouping):
    """Scores an event by its chance in its state. A subclass says what the states are."""

    event: str | None = parameter(None, "The column of events. Needed if several could be.")
    by: Columns = parameter((), "The columns that tell one sequence from another.")
    time: str | None = parameter(None, "The column that orders events. Else the date or row order.")
    event_column: str = learned()
    by_columns: tuple[str, ...] = learned()
    time_column: str | None = learned()
    names: list[str | None] = learned()
    tables: list[Counts] = learned()
    outcomes: Ints = learned()  # For each event, how often its sequence ended, and went on.

    @abstractmethod
    def _learn_states(self, steps: Steps) -> None: ...

    @abstractmethod
    def _states(self, steps: Steps) -> list[Ints]:
        """The state before each step, under ever more detailed views of its past."""

    @property
    def _width(self) -> int:
        """Codes are the fitted events, then an unseen one, then the start of a sequence."""
        return len(self.names) + 2

    @property
    def _history(self) -> int:
        return _MOST_HISTORY

    def held_out(self) -> tuple[str, ...]:
        return (*self.by, *([self.time] if self.time else []))

    def fit(self, data: Matrix) -> None:
        table = _table(data)
        self._choose_columns(table)
        events = table.series(self.event_column).cast(pl.String)
        self.names = events.unique().sort(nulls_last=True).to_list()
        steps = self._steps(table)
        self._learn_states(steps)
        outcomes = np.bincount(2 * steps.events + steps.continues, minlength=2 * self._width)
        self.outcomes = outcomes.reshape(-1, 2)
        self.tables, chances = [], np.full(len(data), 1 / self._width)
        for states in [np.zeros(len(data), np.int64), *self._states(steps)]:
            keys, counts = np.unique(states * self._width + steps.events, return_counts=True)
            own, total = Counts(keys, counts, 0).look_up(states, steps.events, self._width)
            some, weights = slice(None, None, len(data) // 50_000 + 1), _PRIOR_STEPS[:, None]
            tried = (own[some] - 1 + weights * chances[some]) / (total[some] - 1 + weights)
            weight = float(_PRIOR_STEPS[np.log(tried).sum(axis=1).argmax()])
            self.tables.append(Counts(keys, counts, weight))
            chances = (own - 1 + weight * chances) / (total - 1 + weight)

    def score(self, data: Matrix) -> Floats:
        steps, scores = self._steps(_table(data)), np.empty(len(data))
        surprises = self._surprise(self._states(steps), steps.events, data.foreign)
        scores[steps.rows] = surprises + self._surprise_of_going_on(steps, data.foreign)
        return scores

    def explain(self, data: Matrix, rows: Ints) -> list[Explanation]:
        table = _table(data)
        steps, places = self._steps(table), np.empty(len(data), np.intp)
        places[steps.rows] = np.arange(len(data))
        places = places[rows]
        states = [each[places] for each in self._states(steps)]
        going_on = self._surprise_of_going_on(steps, data.foreign)[places]
        scores = self._surprise(states, steps.events[places], data.foreign) + going_on
        feature = Feature(self.event_column, labels=tuple(self.names))
        is_event = np.array([each.column == self.event_column for each in data.features], float)
        explanations = []
        for i, (place, score) in enumerate(zip(places.tolist(), scores.tolist(), strict=True)):
            event = int(steps.events[place])
            code = event if event < len(self.names) else -1
            usual: OneOf | Remark = self._usual([int(each[i]) for each in states], event)
            if going_on[i] > max(score - going_on[i], np.log(2)) or going_on[i] > _SELDOM:
                usual = Remark("no further step is usual")
            evidence = Evidence(feature, code, score, usual, (self._past(steps, place),))
            explanations.append(
                Explanation(
                    is_event * score,
                    [evidence],
                    None,
                    name_of_group(table, self.by_columns, rows[i]),
                )
            )
        return explanations

    def default_cut(self, scores: Floats) -> float:
        return float(np.log(1000) + np.median(scores))

    def notes(self) -> list[str]:
        each = f"for each {' and '.join(self.by_columns)}" if self.by_columns else "as one sequence"
        order = self.time_column or "the rows"
        return [
            f"Read {self.event_column} {each}, in the order of {order}. Other columns are not used."
        ]

    def check(self, like: Matrix) -> None:
        if not all(each.keys.ndim == 1 == each.counts.ndim for each in self.tables) or any(
            len(each.keys) != len(each.counts) for each in self.tables
        ):
            raise ValueError("the counts of steps do not match their keys")
        if self.outcomes.shape != (self._width, 2):
            raise ValueError("the ends of sequences do not match the events")

    def _choose_columns(self, table: Table) -> None:
        by = self.by
        free = [each for each in table.columns if each.used]
        free = [each for each in free if each.name not in (*by, self.event, self.time)]
        dates = [each.name for each in free if each.kind == "datetime"]
        if not self.time and len(dates) > 1:
            raise FaroutError(f"Which of {', '.join(dates)} orders the events? Set time=COLUMN.")
        levels = {each.name: table.series(each.name).n_unique() for each in free}
        names = sorted(
            (each.name for each in free if each.kind == "category"), key=levels.__getitem__
        )
        ids = [each.name for each in table.columns if each.kind == "id" and each.name not in by]
        owners = [name for name in ids if table.series(name).n_unique() < len(table)]
        # Of two categories, one with several times the values is what the sequences belong to.
        is_pair = len(names) == 2 and not by and levels[names[1]] > 3 * levels[names[0]]
        if not self.event and len(names) != 1 and not is_pair:
            among = f" Choose from: {', '.join(names[:12])}." if names else ""
            raise FaroutError(f"Which column holds the events? Set event=COLUMN.{among}")
        self.event_column = table.column(self.event or names.pop(0)).name
        if not by:
            owners += names or ([] if owners else [n for n in levels if _repeats(table, n)])
            if len(owners) > 1:
                raise FaroutError(
                    f"Which of {', '.join(owners[:12])} tells the sequences apart? Set by=COLUMN, "
                    "or ignore them if there is only one sequence."
                )
            by = tuple(owners)
        self.by_columns, self.time_column = by, self.time or (dates[0] if dates else None)
        if self.event_column in (*by, self.time_column):
            raise FaroutError(f"{self.event_column!r} cannot be both the event and by or time.")

    def _steps(self, table: Table) -> Steps:
        """Equal times keep the order of the rows, and rows with no time come last."""
        groups = [f"by{at}" for at in range(len(self.by_columns))]
        columns = dict(zip(groups, map(table.series, self.by_columns), strict=True))
        if self.time_column:
            columns["time"] = table.series(self.time_column)
        rows, is_first = np.arange(len(table)), np.arange(len(table)) == 0
        if columns:
            frame = (
                pl.DataFrame(columns).with_row_index().sort([*columns, "index"], nulls_last=True)
            )
            rows = frame["index"].to_numpy().astype(np.intp)
            for name in groups:
                is_first |= frame[name].ne_missing(frame[name].shift()).to_numpy()
        places = np.arange(len(table))
        depths = places - np.maximum.accumulate(np.where(is_first, places, 0))
        text, unseen = table.series(self.event_column).cast(pl.String), len(self.names)
        codes = text.replace_strict(
            self.names, range(unseen), default=unseen, return_dtype=pl.Int64
        )
        return Steps(rows, codes.to_numpy()[rows], depths)

    def _surprise(self, states: list[Ints], events: Ints, foreign: bool) -> Floats:
        chances = np.full(len(events), 1 / self._width)
        for table, state in zip(self.tables, [np.zeros_like(events), *states], strict=True):
            own, total = table.look_up(state, events, self._width)
            itself = (own > 0) * (not foreign)
            weight = table.prior_steps
            chances = (own - itself + weight * chances) / (total - itself + weight)
        return -np.log(chances)

    def _surprise_of_going_on(self, steps: Steps, foreign: bool) -> Floats:
        """That each step came at all, where the one before it usually ends its sequence."""
        ended, went_on = self.outcomes.T
        went_on = np.maximum(went_on - (not foreign), 0) + _PRIOR_STEPS[0]
        return np.log1p(ended / went_on)[steps.earlier(1, self._width - 1)]

    def _usual(self, states: list[int], event: int) -> OneOf:
        """The commonest other events in the most detailed state that has seen any."""
        for table, state in zip(self.tables[::-1], [*states[::-1], 0], strict=True):
            low, high = np.searchsorted(table.keys, np.array([state, state + 1]) * self._width)
            events, counts = table.keys[low:high] % self._width, table.counts[low:high]
            ranked = np.argsort(-counts, kind="stable")[:_MOST_LISTED]
            ranked = ranked[(events[ranked] != event) & (counts[ranked] >= 0.05 * counts.sum())]
            if len(ranked):
                return OneOf(tuple(events[ranked].tolist()))
        return OneOf(())

    def _past(self, steps: Steps, place: int) -> tuple[Feature, float]:
        depth = int(steps.depths[place])
        words = [*(name or "blank" for name in self.names), "a new value"]
        past = [words[code] for code in steps.events[place - min(depth, self._history) : place]]
        text = " > ".join(["(start)"] * (depth < self._history) + past)
        return Feature(f"previous {self.event_column}", labels=(text,)), 0


def _table(data: Matrix) -> Table:
    if data.table is None:
        raise FaroutError("Sequences are read from the table. Pass the data again with the model.")
    return data.table


def _repeats(table: Table, name: str) -> bool:
    """Whether a column of whole numbers could number the sequences."""
    values = table.series(name)
    if not values.dtype.is_numeric():
        return False
    return bool((values % 1 == 0).all()) and values.n_unique() <= len(table) / 2
