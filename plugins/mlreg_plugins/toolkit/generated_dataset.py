"""The base of data sets that are drawn at random."""

from abc import abstractmethod
from typing import Annotated

import numpy as np
from numpy.random import Generator

from mlreg import Array, Dataset, Setting, Table

RowCount = Annotated[int, Setting("Rows to draw", least=1, most=10**7)]


class GeneratedDataset(Dataset):
    rows: RowCount = 500
    seed: Annotated[int, Setting("Another seed gives other rows", least=0)] = 0

    @abstractmethod
    def draw(self, rng: Generator) -> dict[str, Array]: ...

    def table(self) -> Table:
        return Table.of(self.draw(np.random.default_rng([self.seed, *self.id.encode()])), self.id)
