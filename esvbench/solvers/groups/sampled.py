"""An estimate's groups, each worked out from its samples when it is asked for."""

from abc import abstractmethod

import numpy as np

from esvbench.solvers.groups.base import Groups, Measured, by_members_among


class SampledGroups(Groups):
    empty_value: float
    empty_error: float

    @abstractmethod
    def _values(self, places: np.ndarray) -> Measured:
        """For groups x members, as places in `players`."""

    def values(self, groups: np.ndarray) -> Measured:
        return by_members_among(self.players, groups, self.max_size, self._values)

    def singles(self, players: int) -> Measured:
        """Of all the game's players."""
        measured = Measured(*np.zeros((2, players)))
        measured.values[self.players], measured.errors[self.players] = self.values(self.players[:, None])
        return measured
