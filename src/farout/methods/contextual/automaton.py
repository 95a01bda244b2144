"""Learn a finite state automaton by merging the states of a prefix tree."""

import heapq
from dataclasses import dataclass

import numpy as np

from farout.methods.contextual.kernels import walk
from farout.methods.contextual.sequences import SequenceMethod, Steps
from farout.methods.parameters import learned
from farout.runtime.arrays import Bools, Floats, Ints, frozen
from farout.runtime.errors import FaroutError
from farout.table.matrix import Matrix

_MOST_EVENTS, _MOST_STATES = 2000, 300
_FEWEST_VISITS, _MOST_COMPARED = 12, 4000
_LOOK_AHEAD = 8
_LEAST_CHI_SQUARE = 20.0


@dataclass(kw_only=True, eq=False)
class Automaton(SequenceMethod):
    """Steps that break a workflow, even where the rule depends on something much earlier.

    The sequences form a prefix tree. From the busiest down, each node merges with a state that
    was entered by the same event and has the same futures, or becomes a new state. The score is
    minus the log of the chance of a row's event in its state, with the row itself left out. After
    a rejected step, the automaton resumes from the usual state for that event.
    """

    citation = "Carrasco and Oncina, ICGI 1994; Lang, Pearlmutter and Price, ICGI 1998"

    moves: Ints = learned()  # The next state, by state and event. State e + 1 is event e's usual.

    def _learn_states(self, steps: Steps) -> None:
        if len(self.names) > _MOST_EVENTS:
            raise FaroutError(
                f"{self.event_column!r} has {len(self.names):,} values, and automaton takes at "
                f"most {_MOST_EVENTS:,}. Use markov, or set event to another column."
            )
        width = self._width
        usual = np.arange(1, width + 1)
        moves = np.tile(usual, (width + 1 + _MOST_STATES, 1))
        states: dict[int, list[tuple[int, Ints]]] = {}  # By entering event: number and futures.
        waiting: list[tuple[int, int, int, Ints]] = []
        continues = steps.continues

        def branch(state: int, places: Ints) -> None:
            events = steps.events[places]
            for event in np.flatnonzero(np.bincount(events) >= _FEWEST_VISITS).tolist():
                taken = places[events == event]
                heapq.heappush(waiting, (-len(taken), state, event, taken))

        branch(0, np.flatnonzero(steps.depths == 0))
        count = width + 1
        while waiting and count < len(moves):
            _, parent, event, places = heapq.heappop(waiting)
            futures = _futures(
                steps.events, continues, places[:: len(places) // _MOST_COMPARED + 1]
            )
            peers = states.setdefault(event, [])
            state = next((number for number, theirs in peers if _alike(futures, theirs)), None)
            if state is None:
                state, count = (count, count + 1) if peers else (event + 1, count)
                peers.append((state, futures))
                branch(state, places[continues[places]] + 1)
            moves[parent, event] = state
        self.moves = moves[:count]

    def _states(self, steps: Steps) -> list[Ints]:
        states = np.empty(len(steps.rows), np.int64)
        events, depths = frozen(steps.events, np.int64), frozen(steps.depths, np.int64)
        walk(frozen(self.moves, np.int64), events, depths, states)
        return [steps.earlier(1, self._width - 1), states]

    def default_cut(self, scores: Floats) -> float:
        """A step is rejected if it is a hundred times less likely than the median one."""
        return float(np.log(100) + np.median(scores))

    def notes(self) -> list[str]:
        states = len(np.unique(self.tables[-1].keys // self._width))
        return [*super().notes(), f"States in the automaton: {states:,}."]

    def check(self, like: Matrix) -> None:
        super().check(like)
        moves = self.moves
        is_shaped = moves.ndim == 2 and moves.size and moves.shape[1] == self._width
        if not is_shaped or len(self.tables) != 3 or moves.min() < 0 or moves.max() >= len(moves):
            raise ValueError("the automaton moves to states that it does not have")


def _futures(events: Ints, continues: Bools, places: Ints) -> Ints:
    """Hashes of the next one, two, three ... events after each place, as far as there are any."""
    hashes, alive, found = np.ones(len(places), np.int64), np.ones(len(places), bool), []
    for _ in range(_LOOK_AHEAD):
        alive &= continues[places]
        places = places + alive
        hashes = hashes * 1_000_003 + np.where(alive, events[places] + 1, 0)
        found.append(hashes)
    return np.array(found)


def _alike(ours: Ints, theirs: Ints) -> bool:
    """Whether no future is much commoner after one state than after the other."""
    _, which = np.unique(np.concatenate([ours.ravel(), theirs.ravel()]), return_inverse=True)
    both = np.bincount(which)
    own = np.bincount(which[: ours.size], minlength=len(both))
    visits = ours.shape[1] + theirs.shape[1]
    share = ours.shape[1] / visits
    variance = both * share * (1 - share) * (1 - both / visits)
    excess = np.maximum(np.abs(own - both * share) - 1, 0)
    return not np.any((excess**2 > _LEAST_CHI_SQUARE * variance) & (excess > 3))
