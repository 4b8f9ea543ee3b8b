"""The plane on which rows are pictured."""

import numpy as np

from mlreg.base.arrays import Floats
from mlreg.protocols.model import Columns


class Plane:
    """Up to two columns in the file's units; more, on the first two principal axes of these rows."""

    def __init__(self, X: Floats, columns: Columns) -> None:
        if X.shape[1] <= 2:
            self.names, self.origin = [*columns.names, ""][:2], -columns.shift / columns.scale
            self.axes = np.eye(2, X.shape[1]) * columns.scale
            self._back = np.eye(2, X.shape[1]) / columns.scale
        else:
            self.names = ["first principal axis", "second principal axis"]
            self.origin = X.mean(axis=0)
            centred = X - self.origin if len(X) > 1 else np.zeros((2, X.shape[1]))
            self.axes = self._back = np.linalg.svd(centred, full_matrices=False)[2][:2]

    def placed(self, X: Floats) -> tuple[Floats, Floats]:
        x, y = ((X - self.origin) @ self.axes.T).T
        return x, y

    def rows_at(self, places: Floats) -> Floats:
        """For each pair of an x and a y, the row that lies there on the plane."""
        return np.asarray(self.origin + places @ self._back)
