"""An estimate's groups, each worked out from its samples when it is asked for."""

from abc import abstractmethod

import numpy as np

from esvbench.solvers.groups.base import Groups, Measured, without_null_members


class SampledGroups(Groups):
    empty_value: float
    empty_error: float

    @abstractmethod
    def _values(self, groups: np.ndarray) -> Measured:
        """Takes groups x members, as indices into `players`."""

    def values(self, groups: np.ndarray) -> Measured:
        return without_null_members(self.players, groups, self.max_size, self._values)

    def singles(self, players: int) -> Measured:
        """The Shapley values of all the game's players."""
        measured = Measured.zeros(players)
        measured.values[self.players], measured.errors[self.players] = self._values(
            np.arange(self.players.size)[:, None]
        )
        return measured
