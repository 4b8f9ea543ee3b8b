"""mlreg plugins"""

from mlreg.base.errors import counted
from mlreg.registry import Plugin, installed
from mlreg.render.terminal import grid, plain, show_json, show_table
from mlreg_cli.arguments import Json

_COLOURS = {"ok": "green", "partial": "yellow", "broken": "red", "disabled": "dim"}


def command(json: Json = False) -> None:
    """Show each plugin's health. Set MLREG_DISABLE=name,name to switch some off."""
    if json:
        return show_json([_entry(plugin) for plugin in installed().plugins])
    table = grid("plugin", "package", "status", "")
    for column in table.columns[:3]:
        column.no_wrap = True
    for plugin in installed().plugins:
        status = _status(plugin)
        count = [counted(len(plugin.components), "component")] if plugin.components else []
        table.add_row(
            plain(plugin.name, "cyan"),
            plain(f"{plugin.package} {plugin.version}"),
            plain(status, _COLOURS[status]),
            plain("\n".join([*count, *plugin.problems])),
        )
    return show_table(table)


def _status(plugin: Plugin) -> str:
    if plugin.problems:
        return "partial" if plugin.components else "broken"
    return "disabled" if plugin.disabled else "ok"


def _entry(plugin: Plugin) -> dict[str, object]:
    return {
        "name": plugin.name,
        "package": plugin.package,
        "version": plugin.version,
        "status": _status(plugin),
        "components": [cls.id for cls in plugin.components],
        "problems": plugin.problems,
    }
