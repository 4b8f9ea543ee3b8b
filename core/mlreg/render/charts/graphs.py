"""Graphs: edges, then nodes, then rings and names."""

from mlreg.render.charts.axes import INK, MOST_POINTS, Axes, records
from mlreg.render.graph_layout import layout
from mlreg.views import Graph

_MOST_NODES, _MOST_LABELS = 1_500, 60
_MARKED = "#D55E00"


def graph(view: Graph) -> Axes:
    drawn = layout(view, _MOST_NODES)
    plane, (x, y) = Axes("", "", sorted(set(drawn.groups.tolist()))), drawn.places.T
    plane.notes += drawn.notes
    for axis in plane.x, plane.y:
        axis["axis"], axis["scale"]["padding"] = None, 24
    few = len(x) <= _MOST_LABELS
    plain = {"stroke": INK, "opacity": 0.2 if few else 0.1}
    width, opacity = (2, 0.8) if drawn.marked.sum() < 200 else (1, 0.25)
    heavy = {"stroke": _MARKED, "strokeWidth": width, "opacity": opacity}
    for chosen, style in (~drawn.marked, plain), (drawn.marked, heavy):
        own = drawn.edges[chosen]
        if (step := -(-len(own) // MOST_POINTS) or 1) > 1:
            plane.notes.append(f"1 {'marked ' if style is heavy else ''}edge in {step:,} is drawn.")
        a, b = own[::step].T
        rows = records(x=x[a], y=y[a], x2=x[b], y2=y[b])
        plane.add({"type": "rule"} | style, rows, x2={"field": "x2"}, y2={"field": "y2"})
    plane.points({name: (x[drawn.groups == name], y[drawn.groups == name]) for name in plane.names})
    ring = {"type": "point", "size": 150 if few else 70, "stroke": INK, "strokeWidth": 0.7}
    plane.add(ring | {"opacity": 0.6}, records(x=x[drawn.ringed], y=y[drawn.ringed]))
    if few:
        labels = records(x=x, y=y, name=drawn.names)
        plane.add({"type": "text", "dy": -13, "fill": INK}, labels, text={"field": "name"})
    if drawn.marked.any():
        plane.notes.append("Heavy red edges are the marked ones.")
    return plane
