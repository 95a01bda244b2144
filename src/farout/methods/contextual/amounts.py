"""What to expect of a number: a formula, plus tables that shift it and stretch its spread."""

from dataclasses import dataclass

import numpy as np

from farout.methods.contextual.formula import Formula, find_formula
from farout.methods.contextual.partition import Partition, Search
from farout.methods.contextual.pooling import pooled_shifts, pooled_spreads, quantile, typical_size
from farout.methods.contextual.sample import Sample
from farout.methods.contextual.tails import Tails
from farout.methods.contextual.variables import Rows
from farout.methods.evidence import Between
from farout.runtime.arrays import Bools, Floats, Ints

_MOST_SHIFTS, _MOST_STRETCHES = 4, 2
_LEAST_SHIFT_GAIN, _LEAST_STRETCH_GAIN = 0.02, 0.01
_FINEST = 1e-5  # In standard deviations. A smaller error is taken for rounding.
_TWIN = 0.7
_NO_KEYS = Partition()


@dataclass(eq=False)
class Effect:
    """For each cell: its shift, the variance of that estimate, and a factor on the variance."""

    partition: Partition
    shift: Floats
    doubt: Floats
    stretch: Floats
    is_shared: Bools  # Whether several rows were in it. Nothing is learnt from one.
    swing: float = 0.0  # The variance of the shifts among the fitted rows.


@dataclass(eq=False)
class AmountModel:
    """The expected value and spread of one number, in standard units."""

    position: int
    logged: bool
    formula: Formula | None
    effects: list[Effect]
    center: float = 0.0
    variance: float = 1.0
    tails: Tails | None = None

    def keys_for(self, rows: Rows, row: int) -> list[int]:
        """What one row's prediction rests on, the most telling first."""
        keys = self.formula.positions if self.formula else []
        for effect in self.effects:
            if effect.is_shared.take(effect.partition.cells(rows)[row], mode="clip"):
                keys += effect.partition.keys
        return list(dict.fromkeys(keys))

    def observed(self, rows: Rows) -> Floats:
        """The values that the model judges. The rest, such as blanks, are NaN."""
        profile, stored = rows.layout.profiles[self.position], rows.stored[self.position]
        if self.position in rows.times and not self.formula:  # Next month is not strange.
            values = profile.standardise(stored, False)
        else:
            values = rows.variable(self.position, self.logged)
        return values if profile.mode is None else np.where(stored == profile.mode, np.nan, values)

    def predict(self, rows: Rows) -> tuple[Floats, Floats]:
        """Each row's centre and spread. Both are NaN where the formula meets a blank."""
        if self.formula:
            center, variance = self.formula.predict(rows)
            center += self.center
            variance *= self.variance
        else:
            center, variance = np.full(len(rows), self.center), np.full(len(rows), self.variance)
        doubt = self._rounding(rows) ** 2
        for effect in self.effects:
            cells = effect.partition.cells(rows)
            center += effect.shift.take(cells, mode="clip")
            variance *= effect.stretch.take(cells, mode="clip")
            doubt += effect.doubt.take(cells, mode="clip")
            for key in effect.partition.keys if effect.swing else ():
                if key < len(rows.stored):  # A trend may go on past the last bin.
                    doubt += effect.swing * rows.overshoot(key)
        variance += doubt
        return center, np.sqrt(variance, out=variance)

    def residuals(self, rows: Rows) -> Floats:
        center, spread = self.predict(rows)
        return (self.observed(rows) - center) / spread

    def surprise(self, rows: Rows) -> Floats:
        """NaN where the model has nothing to say."""
        assert self.tails is not None
        return self.tails.surprise(self.residuals(rows))

    def usual(self, rows: Rows) -> list[Between]:
        assert self.tails is not None
        restore, (center, spread) = rows.layout.profiles[self.position].restore, self.predict(rows)
        lows, highs = (center + end * spread for end in (self.tails.low, self.tails.high))
        each = zip(lows.tolist(), highs.tolist(), rows.stored[self.position].tolist(), strict=True)
        return [restore(low, high, self.logged, value) for low, high, value in each]

    def is_sound(self, number_count: int, key_count: int) -> bool:
        terms = self.formula.terms if self.formula else ()
        return (
            self.tails is not None
            and self.tails.is_sound()
            and all(0 <= j < number_count for each in ((self.position,), *terms) for j in each)
            and all(terms)
            and (self.formula is None or self.formula.slopes.shape == (len(terms),))
            and all(
                effect.partition.is_sound(key_count) and table.shape == (effect.partition.size,)
                for effect in self.effects
                for table in (effect.shift, effect.doubt, effect.stretch, effect.is_shared)
            )
        )

    def _rounding(self, rows: Rows) -> Floats | float:
        """The error that the column's last digit allows."""
        profile = rows.layout.profiles[self.position]
        if not self.logged:
            return max(0.4 * profile.step / profile.spread, _FINEST)
        sizes = np.fmax(np.abs(rows.stored[self.position]), profile.step or 1)
        return (0.4 * profile.step / profile.log_spread) / sizes + _FINEST


def fit_amount(sample: Sample, position: int, with_twins: bool) -> list[AmountModel]:
    """A model by tables alone and, if a formula helps, one with that too.

    Unless `with_twins`, the first leaves out the formula's numbers and their like. A tax that
    agrees with its amount would otherwise vouch for any amount.
    """
    candidates = sample.candidates(position)
    numbers = candidates[candidates < sample.data.number_count]
    plain = AmountModel(position, sample.layout.profiles[position].is_skewed, None, [])
    used = _judged(plain.observed(sample.small))
    formula = find_formula(sample.small, used, position, numbers.tolist())
    splits = sample.splits_of(candidates)
    exact = _fit_with_formula(sample, position, formula, splits, numbers) if formula else None
    if exact and exact.formula and not with_twins:
        twins = [*numbers[sample.likeness(position, numbers) > _TWIN], *exact.formula.positions]
        splits = sample.splits_of(candidates[~np.isin(candidates, twins)])
    search, shifts, residuals = _find_shifts(sample, plain, splits)
    if not formula and shifts and (hidden := _formula_within(search, position, shifts, numbers)):
        exact = _fit_with_formula(sample, position, hidden, splits, numbers[:0])
    return [
        model for model in (_estimate(sample, plain, search, shifts, residuals), exact) if model
    ]


def _judged(values: Floats) -> Ints:
    return np.flatnonzero(values == values)


def _fit_with_formula(
    sample: Sample, position: int, formula: Formula, splits: Ints, numbers: Ints
) -> AmountModel | None:
    model = AmountModel(position, formula.logged, formula, [])
    search, shifts, residuals = _find_shifts(sample, model, splits)
    # A rate that differs by country is exact only when slopes and rates are fitted together.
    if shifts and (joint := _formula_within(search, position, shifts, numbers)):
        other = AmountModel(position, joint.logged, joint, [])
        found = _find_shifts(sample, other, splits)
        if _error(found[0], other, found[2]) < _error(search, model, residuals):
            model, (search, shifts, residuals) = other, found
    return _estimate(sample, model, search, shifts, residuals)


def _error(search: Search, model: AmountModel, residuals: Floats) -> float:
    """The typical error in the column's own units."""
    profile = search.rows.layout.profiles[model.position]
    if not len(residuals):
        return np.inf
    values = search.rows.stored[model.position][search.used]
    units = profile.log_spread * values if model.logged else profile.spread
    return quantile(np.abs(residuals * units), 0.7)


def _formula_within(
    search: Search, position: int, shifts: list[Partition], numbers: Ints
) -> Formula | None:
    """A formula with an intercept for each cell of the first table or its finest crossing."""
    profiles = search.rows.layout.profiles
    distinct = [  # Bins of a number would only hide its slope.
        tuple(s for s in each.splits if s[0] >= len(profiles) or profiles[s[0]].is_discrete)
        for each in shifts
    ]
    shifts = [Partition(splits) for splits in distinct if splits] or shifts
    leading = max((each for each in shifts if each.splits[0] == shifts[0].splits[0]), key=_size)
    numbers = numbers[~np.isin(numbers, leading.keys)]
    cells = search.cells(leading)
    shared = np.bincount(cells)[cells] > 2
    return find_formula(search.rows, search.used[shared], position, numbers.tolist(), cells[shared])


def _size(partition: Partition) -> int:
    return partition.size


def _unexplained(model: AmountModel, rows: Rows) -> tuple[Ints, Floats]:
    """The rows that a model judges, and what its formula leaves of them, about their median."""
    values = model.observed(rows)
    values = values - model.formula.predict(rows)[0] if model.formula else values
    used = _judged(values)
    model.center = quantile(values[used], 0.5) if len(used) else 0.0
    return used, values[used] - model.center


def _find_shifts(
    sample: Sample, model: AmountModel, splits: Ints
) -> tuple[Search, list[Partition], Floats]:
    """Greedily choose the tables that move the centre, each new or crossed with the last."""
    used, residuals = _unexplained(model, sample.small)
    search, shifts = Search(sample.small, used, splits, len(sample)), list[Partition]()
    while len(shifts) < _MOST_SHIFTS and len(used) and len(splits):
        limit = 2 * quantile(np.abs(residuals), 0.93) + _FINEST
        clipped = np.clip(residuals, -limit, limit)
        if clipped.std() < _FINEST / 10:
            break
        options = [search.for_values(clipped, within) for within in (_NO_KEYS, *shifts[-1:])]
        gain, partition = max(options, key=lambda option: option[0])
        if gain < _LEAST_SHIFT_GAIN or partition in shifts:
            break
        shifts.append(partition)
        cells = search.cells(partition)
        counts = np.bincount(cells)
        residuals = residuals - pooled_shifts(residuals, cells, counts)[0][cells]
        if partition.is_fine:  # Rows of thin cells would only show what the table has not learnt.
            full = counts[cells] > 2
            used, residuals = used[full], residuals[full]
            search = Search(sample.small, used, splits, len(sample))
    return search, shifts, residuals


def _find_stretches(search: Search, shifts: list[Partition], residuals: Floats) -> list[Partition]:
    """Greedily choose the tables that change the spread, beyond those that move the centre."""
    sizes, found = np.abs(residuals), list[Partition]()
    for done in range(_MOST_STRETCHES if len(sizes) and len(search.splits) else 0):
        typical = typical_size(sizes)
        if typical < _FINEST / 10:
            break
        sizes = sizes / typical
        gain, partition = search.for_values(np.sqrt(np.minimum(sizes, 6)), _NO_KEYS)
        if gain < _LEAST_STRETCH_GAIN or partition in found:
            break
        found.append(partition)
        if done + 1 < _MOST_STRETCHES:
            cells = search.cells(partition)
            sizes /= pooled_spreads(sizes, cells, np.bincount(cells))[cells]
    return [partition for partition in found if partition not in shifts]


def _estimate(
    sample: Sample, model: AmountModel, search: Search, shifts: list[Partition], left: Floats
) -> AmountModel | None:
    """Fill in the tables and tails from a larger sample, or give None if it has no values."""
    partitions = shifts + _find_stretches(search, shifts, left)
    rows = sample.rows_for(partitions)
    used, residuals = _unexplained(model, rows)
    if not len(used):
        return None
    tables = []
    for partition in partitions:
        cells, size = partition.cells(rows)[used], partition.size
        counts = np.bincount(cells, minlength=size)
        effect = Effect(partition, np.zeros(size), np.zeros(size), np.ones(size), counts > 1)
        tables.append((effect, cells, counts))
    for _ in range(min(len(shifts), 2)):
        for effect, cells, counts in tables[: len(shifts)]:
            residuals += effect.shift[cells]
            effect.shift, effect.doubt = pooled_shifts(residuals, cells, counts)
            moved = effect.shift[cells]
            residuals -= moved
            effect.swing = float(moved.var())
    sizes = np.abs(residuals)
    typical = max(typical_size(sizes), _FINEST / 10)
    sizes /= typical
    for effect, cells, counts in tables:
        spreads = pooled_spreads(sizes, cells, counts)
        sizes /= spreads[cells]
        effect.stretch = spreads**2
    model.effects, model.variance = [effect for effect, _, _ in tables], (1.25 * typical) ** 2
    model.tails = Tails.of(model.residuals(rows)[used])
    return model
