"""Take rows through isolation trees: a tile of rows node by node, or one row along its path."""

import numpy as np

from farout.methods.isolation.growing import (
    FEATURE,
    LEFT_SAVING,
    OWNER,
    RIGHT,
    RIGHT_SAVING,
    TEST,
    TOTAL,
)
from farout.runtime.arrays import Floats, Ints
from farout.runtime.kernel import kernel

TILE = 256


@kernel(allocates=False)
def fill_tiles(
    numbers: Floats, columns: Ints, origin: Floats, stretch: Floats, tiles: Floats
) -> None:
    """Lay the chosen columns out as (tile, column, row) float32, measured from `origin`."""
    for tile in range(len(tiles)):
        rows = numbers[tile * TILE : (tile + 1) * TILE]
        for slot in range(len(columns)):
            column, zero, factor = np.uint64(columns[slot]), origin[slot], stretch[slot]
            for i in range(len(rows)):
                value = (rows[i, column] - zero) * factor
                tiles[tile, slot, i] = -3e38 if value < -3e38 else value


@kernel(allocates=False)
def sweep(
    tiles: Floats,
    width: int,
    links: Ints,
    reals: Floats,
    limits: Floats,
    states: Ints,
    savings: Floats,
) -> None:
    """Add up each row's savings. Every row meets every node, in vectors and with no branch."""
    for tile in range(len(tiles)):
        total = savings[tile]
        root = 0
        for node in range(len(links)):
            owner, test = np.int32(links[node, OWNER]), links[node, TEST]
            if owner < 0:
                root = node
                for i in range(TILE):
                    states[i] = 0
            else:
                values, turned = tiles[tile, links[node, FEATURE]], np.int32(node - root)
                if links[node, FEATURE] < width:
                    sign, limit = np.float32(test), limits[node]
                    for i in range(TILE):
                        turns = (states[i] == owner) & (values[i] * sign > limit)
                        states[i] = max(states[i], turned if turns else np.int32(0))
                else:
                    for i in range(TILE):
                        member = (np.uint32(test) >> (np.int32(values[i]) & 31)) & 1
                        turns = (states[i] == owner) & (member != 0)
                        states[i] = max(states[i], turned if turns else np.int32(0))
            if node + 1 == len(links) or links[node + 1, OWNER] < 0:
                for i in range(TILE):
                    total[i] += reals[np.uint64(root + states[i]), TOTAL]


@kernel(allocates=False)
def follow(
    tiles: Floats,
    width: int,
    links: Ints,
    reals: Floats,
    limits: Floats,
    roots: Ints,
    savings: Floats,
    by_slot: Floats,
) -> None:
    """As `sweep`, one path at a time. `by_slot`, unless empty, gets each column's part."""
    for tree in range(len(roots) - 1):
        root, end = roots[tree], roots[tree + 1]
        for row in range(len(savings)):
            state, node = 0, root + 1
            while node < end and links[node, OWNER] == state:
                slot, test = links[node, FEATURE], links[node, TEST]
                value = tiles[row // TILE, slot, row % TILE]
                if slot < width:
                    turns = value * np.float32(test) > limits[node]
                else:
                    turns = (test >> (np.int32(value) & 31)) & 1 != 0
                if len(by_slot):
                    by_slot[row, slot] += reals[node, RIGHT_SAVING if turns else LEFT_SAVING]
                if turns:
                    state, node = node - root, root + links[node, RIGHT]
                else:
                    node += 1
            savings[row] += reals[root + state, TOTAL]
