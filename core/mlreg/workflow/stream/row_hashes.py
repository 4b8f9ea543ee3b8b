"""What a stream remembers of its rows and units, to tell whether held-out ones are new."""

import numpy as np

from mlreg.base.arrays import Array, Bools, Ints
from mlreg.tasks.dependence.duplicates import has_duplicate

MOST_KEPT = 100_000


class HashSample:
    """The first hashes of a stream, in memory that does not grow. Any that are watched are compared
    with all that pass.
    """

    def __init__(self, earlier: Ints | None) -> None:
        """`earlier` holds those from before a resumption, or is None if they are not all known."""
        self.kept: Array = np.zeros(0, np.uint64) if earlier is None else earlier.view(np.uint64)
        self.knows_the_start = self.whole = earlier is not None
        self._overflow = self._watched = self.kept[:0]
        self.met: Bools = np.zeros(0, bool)  # for each that is watched
        self._kept_met = np.zeros(max(MOST_KEPT, len(self.kept)), bool)

    def watch(self, hashes: Array) -> None:
        """Call it before the second `add`."""
        self._watched = hashes
        self.met = np.isin(hashes, np.concatenate([self.kept, self._overflow]))
        self._kept_met[: len(self.kept)] = np.isin(self.kept, self._overflow)

    def add(self, hashes: Array) -> None:
        room = max(MOST_KEPT - len(self.kept), 0)
        self.kept, self._overflow = np.concatenate([self.kept, hashes[:room]]), hashes[room:]
        self.whole &= len(hashes) <= room
        if len(self._watched):
            self.met |= np.isin(self._watched, hashes)
            self._kept_met[: len(self.kept)] |= np.isin(self.kept, self._overflow)

    def repeated(self) -> Bools:
        """For each that is kept, whether the stream has it twice."""
        return has_duplicate(self.kept) | self._kept_met[: len(self.kept)]

    def saved(self) -> Ints | None:
        return np.sort(self.kept).view(np.int64) if self.whole else None
