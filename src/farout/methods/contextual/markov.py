"""The surprise of each event given the few before it."""

from dataclasses import dataclass

import numpy as np

from farout.methods.contextual.sequences import SequenceMethod, Steps
from farout.methods.parameters import learned, parameter
from farout.runtime.arrays import Ints
from farout.table.matrix import Matrix


@dataclass(kw_only=True, eq=False)
class Markov(SequenceMethod):
    """Events that rarely follow the ones before them, in logs of sessions, orders or machines.

    The score is minus the log of the chance of a row's event given the previous `order` events of
    its sequence, with the row itself left out. A rare history borrows from shorter ones.
    """

    citation = "Ye, IEEE Workshop on Information Assurance and Security 2000"

    order: int = parameter(1, "How many earlier events to look at.", at_least=1, at_most=8)
    histories: list[Ints] = learned()  # For each length, sorted keys of shorter history and event.

    @property
    def _history(self) -> int:
        return self.order

    def _learn_states(self, steps: Steps) -> None:
        self.histories, states = [], np.zeros(len(steps.rows), np.int64)
        for lag in range(1, self.order + 1):
            keys, states = np.unique(self._longer(steps, states, lag), return_inverse=True)
            self.histories.append(keys)

    def _states(self, steps: Steps) -> list[Ints]:
        found: list[Ints] = [np.zeros(len(steps.rows), np.int64)]
        for lag, known in enumerate(self.histories, 1):
            keys = self._longer(steps, found[-1], lag)
            at = np.searchsorted(known, keys)
            found.append(np.where(known.take(at, mode="clip") == keys, at, len(known)))
        return found[1:]

    def _longer(self, steps: Steps, states: Ints, lag: int) -> Ints:
        return states * self._width + steps.earlier(lag, self._width - 1)

    def check(self, like: Matrix) -> None:
        super().check(like)
        is_shaped = all(known.ndim == 1 and known.size for known in self.histories)
        if not is_shaped or not len(self.tables) - 1 == len(self.histories) == self.order:
            raise ValueError("the histories do not match their counts")
