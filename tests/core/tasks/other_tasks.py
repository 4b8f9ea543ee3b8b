"""A plugin with one task of each awkward shape. The learners are the simplest that can be checked."""

import wave
from typing import Annotated

import numpy as np

import mlreg
from mlreg import Counts, Floats, Ints, Learner, Model, Role, Setting, Shape, Split, Task


class Censored(mlreg.Rows, id="censored"):
    """Rows with two outcome columns."""

    roles = (Role("until", "The time"), Role("ended", "Whether it ended"))
    per_row = (*mlreg.Rows.per_row, "time", "event")

    def __init__(self, X, time, event, **rest):
        super().__init__(X, **rest)
        self.time, self.event = time, event

    @classmethod
    def outcomes(cls, meaning, request, notes):
        time, event = (
            meaning.numbers(meaning.table.find(request.roles[r.name])) for r in cls.roles
        )
        return {"time": time, "event": event}, ~np.isnan(time + event)


class Constant(mlreg.Predictor):
    value: float

    def scores(self, X):
        return np.full(len(X), self.value)

    def summary(self, data):
        return {"value": self.value}


class Hazard(Learner[Censored, Constant], id="hazard"):
    """Events per unit of time."""

    holdout = 0

    def fit(self, data):
        return Constant(columns=data.columns, value=data.event.sum() / data.time.sum())


class Line(mlreg.Predictor):
    w: Annotated[Floats, Shape("columns")]

    def scores(self, X):
        return X @ self.w


class Either(Learner[mlreg.Classification | mlreg.Regression, mlreg.Predictor], id="either"):
    """Has two tasks."""

    def fit(self, data):
        if isinstance(data, mlreg.Classification):
            return data.baseline()
        return Line(columns=data.columns, w=np.linalg.lstsq(data.X, data.y)[0])


class Network(Task, id="network"):
    """A second table, and nothing to split."""

    roles = (Role("links", "The edges", "FILE"),)

    @classmethod
    def load(cls, request):
        data, table = cls(), request.read(request.roles["links"])
        data.nodes = request.meaning.table.columns["node"].numbers
        data.edges = np.column_stack([table.columns[end].numbers for end in ("source", "target")])
        return Split(data, Counts(rows=len(data.nodes), train=len(data.nodes), fitted="all nodes"))


class Degrees(Model):
    degrees: Annotated[Ints, Shape("nodes")]

    def summary(self, data):
        return {"largest": int(self.degrees.max())}

    def views(self, data):
        names = [f"n{node:g}" for node in data.nodes]
        return [
            mlreg.views.Graph("Links", names, ["any"] * len(names), data.edges.astype(int), [0])
        ]


class Degree(Learner[Network, Degrees], id="degree"):
    """Counts edges."""

    def fit(self, data):
        return Degrees(degrees=np.bincount(data.edges.astype(int).ravel()))


class Sound(Task, id="sound"):
    """No table at all, read in batches, split at the end."""

    def __init__(self, samples):
        self.samples = samples

    @classmethod
    def load(cls, request):
        with wave.open(request.source) as file:
            samples = np.frombuffer(b"".join(iter(lambda: file.readframes(64), b"")), "<i2")
        cut = round(len(samples) * (1 - request.holdout))
        counts = Counts(rows=len(samples), train=cut, test=len(samples) - cut, fitted="the start")
        return Split(cls(samples[:cut]), counts, cls(samples[cut:]))

    def metrics(self, model):
        return {"peak": float(self.samples.max() / model.value)}

    def failures(self, model, train):
        return mlreg.Failures("clipping", self.samples > model.value, self.samples > 0)


class Value(Model):
    value: float

    def summary(self, data):
        return {"value": self.value}


class Peak(Learner[Sound, Value], id="peak"):
    """The loudest sample."""

    def fit(self, data):
        return Value(value=float(data.samples.max()))


class Density(mlreg.Component, kind="density"):
    """Code as an input, of a kind that core has never heard of."""


class Normal(Density, id="normal"):
    """A bell."""

    centre: Annotated[float, Setting("The mean")] = 0.0


class Nothing(Task, id="nothing"):
    """The settings are the whole problem."""

    needs_data = False

    @classmethod
    def load(cls, request):
        return Split(cls(), Counts(rows=0, train=0, fitted="no data"))


class Sampler(Learner[Nothing, Value], id="sampler"):
    """One draw."""

    density: Annotated[Density, Setting("What to sample")] = Normal()
    seed: Annotated[int, Setting("The seed")] = 0

    def fit(self, data):
        return Value(value=np.random.default_rng(self.seed).normal(self.density.centre))


@mlreg.hookimpl
def mlreg_components_v1():
    return [Censored, Hazard, Either, Network, Degree, Sound, Peak, Normal, Nothing, Sampler]
