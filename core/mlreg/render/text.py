"""Views, in a terminal."""

from typing import assert_never

from mlreg import views
from mlreg.base.settings import format_value
from mlreg.render import text_plots
from mlreg.render.terminal import grid, heading, out, plain, say, show_table

_MOST_ROWS, _MOST_COLUMNS = 40, 21


def draw(view: views.View) -> None:
    heading((view := views.drawable(view)).title)
    match view:
        case views.Figures():
            _table(views.Table("", ["", ""], list(view.values.items())))
        case views.Table():
            _table(view)
        case views.Lines() | views.Points() | views.HeatMap():
            for line in text_plots.lines(view, min(out.width, 90)):
                out.print(line, soft_wrap=True)
        case views.Intervals():
            for line in text_plots.intervals(view, min(out.width, 90)):
                out.print(line, soft_wrap=True)
        case views.Graph():
            say(
                f"  {len(view.nodes):,} nodes, {len(view.edges):,} edges, {len(view.marked):,} marked"
            )
            for line in text_plots.graph(view, min(out.width, 90)):
                out.print(line, soft_wrap=True)
            if 0 < len(view.marked) <= _MOST_ROWS:
                ends = view.edges[list(view.marked)].tolist()
                rows = [[f"{view.nodes[k]} ({view.groups[k]})" for k in edge] for edge in ends]
                _table(views.Table("", ["marked from", "to"], rows))
        case views.Sound():
            say("  To listen, write a page with --report FILE.html.", "dim")
        case _:
            assert_never(view)


def _table(view: views.Table) -> None:
    if len(view.header) > _MOST_COLUMNS:
        say(f"  {len(view.header) - 1:,} columns: see --json.", "dim")
        return
    table = grid(*view.header)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in view.rows[:_MOST_ROWS]:
        table.add_row(*(plain("" if value is None else format_value(value)) for value in row))
    show_table(table)
    if len(view.rows) > _MOST_ROWS:
        say(f"  and {len(view.rows) - _MOST_ROWS:,} more: see --json.", "dim")
