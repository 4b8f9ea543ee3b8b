"""Mazes drawn in text."""

from typing import Any

import numpy as np

from mlreg import InputError

STEPS = {"left": (0, -1), "down": (1, 0), "right": (0, 1), "up": (-1, 0)}
_SIGNS = "# is a wall, . or a space or F is floor, S a start, G a goal and H a hole"
_MOST_CELLS = 2_000_000


def read(task: Any, text: str, slip: float) -> Any:
    if not 0 <= slip <= 1:
        raise InputError(f"slip must be between 0 and 1; got {slip:g}.")
    lines = [
        (k, line.rstrip().upper()) for k, line in enumerate(text.splitlines(), 1) if line.strip()
    ]
    for k, line in lines:
        if stray := [sign for sign in line if sign not in "#. FSGH"]:
            raise InputError(f"Line {k} of the maze has {stray[0]!r}. In a maze, {_SIGNS}.")
    indent = min((len(line) - len(line.lstrip()) for _, line in lines), default=0)
    width = max((len(line) for _, line in lines), default=0)
    if (width - indent) * len(lines) > _MOST_CELLS:
        raise InputError(f"The maze is past the limit of {_MOST_CELLS:,} cells.")
    plan = tuple(line.ljust(width, "#")[indent:] for _, line in lines)
    if not any("G" in row for row in plan) or not any(set(row) & set(". FS") for row in plan):
        raise InputError(f"A maze needs a goal and some floor: {_SIGNS}.")
    grid = np.array([[*row] for row in plan])
    cells, signs = np.argwhere(grid != "#"), grid[grid != "#"]
    numbers = np.full(np.add(grid.shape, 2), -1)
    numbers[1:-1, 1:-1][grid != "#"] = range(len(cells))
    live = np.flatnonzero(~np.isin(signs, ["G", "H"]))
    reached = np.array([numbers[tuple((cells[live] + 1 + step).T)] for step in STEPS.values()]).T
    reached = np.where(reached < 0, live[:, None], reached)
    turns = {turn: p for turn, p in {0: 1 - slip, 1: slip / 2, 3: slip / 2}.items() if p}
    after = reached[:, np.add.outer(range(4), [*turns]) % 4].ravel()
    made = task.coded(
        [f"r{row + 1}c{column + 1}" for row, column in cells.tolist()],
        [*STEPS],
        live.repeat(4 * len(turns)),
        np.tile(np.arange(4).repeat(len(turns)), len(live)),
        after,
        np.tile([*turns.values()], 4 * len(live)),
        (1.0 * (signs == "G") - (signs == "H"))[after],
    )
    made.plan, made.cells = plan, cells
    if (starts := signs == "S").any():
        made.start = starts / starts.sum()
    return made
