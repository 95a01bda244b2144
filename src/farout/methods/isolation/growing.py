"""Grow isolation trees.

A tree is a run of nodes in preorder. A row's state is the last node at which it turned right, or
the tree's first node, which tests nothing. A node applies to the rows whose state is its `owner`,
so that one pass over the nodes takes any number of rows to their leaves.
"""

import math

import numpy as np

from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel, routine

GROUPS = 32  # A category split is a mask with one bit for each group of categories.

# Columns of the integer table. RIGHT is the first node after the left subtree. TEST is a category
# split's mask of the groups that turn right; for a number it is 1, or -1 if low values turn right.
FEATURE, TEST, OWNER, RIGHT = range(4)
# Columns of the float table. A saving is how much a turn shortens the expected path, and TOTAL is
# the sum of savings down to the leaf where a row in this state ends. Blanks always turn left.
THRESHOLD, LEFT_SAVING, RIGHT_SAVING, TOTAL = range(4)

_BLIND_DRAWS = 6
_BLANK_SPLIT_CHANCE = 0.25


def expected_paths(most_rows: int) -> Floats:
    """c(n) for n from 0: the mean depth at which random splits isolate one of n rows."""
    sizes = np.arange(1, most_rows + 1)
    return np.append(0.0, 2 * np.cumsum(1 / sizes) - 2)


@routine
def _uniform(random: Ints) -> float:
    """The next number in [0, 1) from a 64-bit congruential generator."""
    random[0] = random[0] * 6364136223846793005 + 1442695040888963407
    return ((random[0] >> 24) & 0xFFFFFFFFFF) / 2.0**40


@routine
def _draw(cumulative: Floats, random: Ints) -> int:
    """A position, with a chance in proportion to its step in `cumulative`."""
    target = _uniform(random) * cumulative[-1]
    low, high = 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) >> 1
        if cumulative[middle] > target:
            high = middle
        else:
            low = middle + 1
    return low


@routine
def _weigh_varying(
    numbers: Floats, groups: Ints, rows: Ints, weights: Floats, cumulative: Floats
) -> None:
    """Cumulative weights of the features in which these rows differ."""
    width, first = numbers.shape[1], rows[0]
    for j in range(len(cumulative)):
        cumulative[j] = 0.0
    for row in rows:
        for j in range(width):
            value, other = numbers[row, j], numbers[first, j]
            cumulative[j] += (value != other) & ((value == value) | (other == other))
        for j in range(groups.shape[1]):
            cumulative[width + j] += groups[row, j] != groups[first, j]
    total = 0.0
    for j in range(len(cumulative)):
        total += weights[j] if cumulative[j] else 0.0
        cumulative[j] = total


@routine
def _split_number(
    values: Floats, blank_is_rare: bool, random: Ints, turns: Ints
) -> tuple[int, float]:
    """Set each value's turn, and give the test and threshold. The test is 0 if nothing splits."""
    low, high, blanks = np.inf, -np.inf, 0
    for value in values:
        low = value if value < low else low
        high = value if value > high else high
        blanks += value != value
    sign, threshold = 1, -np.inf
    if low < high and (not blanks or _uniform(random) >= _BLANK_SPLIT_CHANCE):
        threshold = low + _uniform(random) * (high - low)
        threshold = threshold if threshold < high else low
        above = 0
        for value in values:
            above += value > threshold
        # A rare blank goes with the few, and a common one with the many.
        if (2 * above > len(values) - blanks) != blank_is_rare:
            sign = -1
    elif blanks == 0 or blanks == len(values):
        return 0, 0.0
    for i in range(len(values)):
        turns[i] = values[i] > threshold if sign > 0 else values[i] <= threshold
    return sign, threshold


@routine
def _split_category(values: Floats, tally: Ints, random: Ints, turns: Ints) -> tuple[int, int]:
    """Set each value's turn. Give the mask, 0 if nothing splits, and a mask of startling groups.

    Half of the splits take off the rarest group, and the others a random set. An absent group is
    startling if each of the others occurs at least twice.
    """
    for group in range(GROUPS):
        tally[group] = 0
    for value in values:
        tally[int(value)] += 1
    absent, rarest, least = 0, 0, np.inf
    for group in range(GROUPS):
        if not tally[group]:
            absent |= 1 << group
            continue
        size = tally[group] + _uniform(random)
        if size < least:
            rarest, least = group, size
    startling = absent if least >= 2 else 0
    if least >= len(values):
        return 0, startling
    present = absent ^ (2**GROUPS - 1)
    mask = int(_uniform(random) * 2**GROUPS) & present
    if mask == 0 or mask == present or _uniform(random) < 0.5:
        mask = 1 << rarest
    chosen = 0
    for i in range(len(values)):
        turns[i] = (mask >> int(values[i])) & 1
        chosen += turns[i]
    return (mask | absent if 2 * chosen <= len(values) else mask), startling


@routine
def _partition(rows: Ints, turns: Ints) -> int:
    """Move the rows that turn left to the front, and count them."""
    left = 0
    for i in range(len(rows)):
        rows[i], rows[left] = rows[left], rows[i]
        left += 1 - turns[i]
    return left


@kernel
def grow_trees(
    numbers: Floats,
    groups: Ints,
    weights: Floats,
    rare_blanks: np.ndarray,
    expected: Floats,
    samples: Ints,
    seeds: Ints,
    links: Ints,
    reals: Floats,
) -> int:
    """Grow a tree on each row of `samples`, and count the nodes. Links count from a tree's start.

    `links` and `reals` are zeros, with room for 3 nodes for each sampled row.
    """
    size, width = samples.shape[1], numbers.shape[1]
    deepest = math.ceil(math.log2(size))
    values, cumulative, varying = np.empty(size), np.empty(len(weights)), np.empty(len(weights))
    turns, tally = np.empty(size, np.int64), np.empty(GROUPS, np.int64)
    pending = np.empty(4 * (deepest + 1), np.int64)
    total = 0.0
    for j in range(len(weights)):
        total += weights[j]
        cumulative[j] = total

    count = 0
    for tree in range(len(samples)):
        root, random = count, seeds[tree : tree + 1]
        links[root, OWNER] = -1
        count += 1
        # Each waiting right branch is a start, a stop, a depth and a state.
        pending[0], pending[1], pending[2], pending[3] = 0, size, 0, root
        waiting = 4
        while waiting:
            waiting -= 4
            start, stop = pending[waiting], pending[waiting + 1]
            depth, state = pending[waiting + 2], pending[waiting + 3]
            links[state, RIGHT] = count - root
            draws, guarded = 0, False
            while stop - start > 1 and depth < deepest:
                rows = samples[tree, start:stop]
                if draws == _BLIND_DRAWS:
                    _weigh_varying(numbers, groups, rows, weights, varying)
                    if varying[-1] == 0:
                        break
                feature = _draw(cumulative if draws < _BLIND_DRAWS else varying, random)
                draws += 1
                held, threshold, startling = values[: len(rows)], 0.0, 0
                if feature < width:
                    for i in range(len(rows)):
                        held[i] = numbers[rows[i], feature]
                    test, threshold = _split_number(held, rare_blanks[feature], random, turns)
                else:
                    for i in range(len(rows)):
                        held[i] = groups[rows[i], feature - width]
                    test, startling = _split_category(held, tally, random, turns)
                whole = expected[len(rows)] - 1
                if startling and not guarded:
                    # A node that isolates a startling category at once, and costs others nothing.
                    links[count, FEATURE], links[count, TEST] = feature, startling
                    links[count, OWNER], links[count, RIGHT] = state - root, count - root + 1
                    reals[count, RIGHT_SAVING] = whole
                    reals[count, TOTAL] = reals[state, TOTAL] + whole
                    count += 1
                    guarded = True
                if not test:
                    continue
                middle = start + _partition(rows, turns)
                links[count, FEATURE], links[count, TEST] = feature, test
                links[count, OWNER], reals[count, THRESHOLD] = state - root, threshold
                reals[count, LEFT_SAVING] = whole - expected[middle - start]
                reals[count, RIGHT_SAVING] = whole - expected[stop - middle]
                reals[count, TOTAL] = reals[state, TOTAL] + reals[count, RIGHT_SAVING]
                reals[state, TOTAL] += reals[count, LEFT_SAVING]
                depth += 1
                pending[waiting], pending[waiting + 1] = middle, stop
                pending[waiting + 2], pending[waiting + 3] = depth, count
                waiting += 4
                count += 1
                stop, draws, guarded = middle, 0, False
    return count
