"""Positions of a game, as rows of a table."""

from typing import Any

import numpy as np

from mlreg import Array, Floats, InputError
from mlreg_plugins.decisions.games import GOES_ON
from mlreg_plugins.toolkit import TableLoader, TablePredictor


class PositionPredictor(TablePredictor, stored_as="mlreg_plugins.Openings"):
    """Each row lists the moves so far, counted from 1, with spaces between. A dash is the empty board."""

    def matrix(self, loader: TableLoader) -> Floats:
        return np.empty((len(loader.table), 0))

    def answers(
        self, model: Any, loader: TableLoader, chances: bool | None = None
    ) -> dict[str, Array]:
        game, [name], replies = model.game, loader.table.find_all(self.names), []
        for row, text in enumerate(loader.texts(name).tolist()):
            board, player = game.board.flatten(), 1
            for word in text.replace(",", " ").replace("-", " ").split():
                after = {
                    str(m + 1): own
                    for m, result, own in game.options(board, player)
                    if result == GOES_ON
                }
                if word not in after:
                    raise InputError(
                        f"{loader.table.place(row, name)}: the move {word!r} is illegal, or "
                        "ends the game."
                    )
                board, player = after[word], -player
            replies.append(max(model.worths(board, player).items(), key=lambda pair: pair[1]))
        moves, worths = np.array(replies).T
        return {"prediction": moves.astype(np.int64) + 1, "value": worths}
