"""Certificates, and the run that they are about."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, Context, Decimal
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from mlreg.abilities import Dual, Objectives
from mlreg.errors import NotApplicable, counted, listed
from mlreg.model import Model
from mlreg.protocols import Bound, Guarantee, Learner
from mlreg.record import Record
from mlreg.task import Losses, Sampling, Task
from mlreg.tasks.rows import Rows
from mlreg.tasks.twins import repeats

Status: TypeAlias = Literal["holds", "vacuous", "violated", "not-applicable"]

_ALONE = "This bound stands alone: the least of several bounds does not have their confidence."
_ARRANGE = "--certify BOUND sets other rows aside for that"


class Certificate(Record):
    id: str
    kind: Guarantee
    claim: str
    assumes: tuple[str, ...] = ()
    limit: float | None = None
    observed: float | None = None
    delta: float | None = None
    status: Status


class Trials(NamedTuple):
    """Independent held-out trials, each a success or a failure."""

    subject: str  # "the error on new rows"
    n: int
    errors: int
    baseline: float  # the share of the same trials that the baseline failed


class Counted(NamedTuple):
    """The training rows that a bound may count, and those that were set aside beforehand."""

    rows: Any
    apart: Any | None
    assumes: tuple[str, ...]


@dataclass(frozen=True)
class Run:
    """All that a bound may judge by: the learner, the data and how the model was made."""

    learner: Learner[Any, Any]
    model: Model
    train: Task
    test: Task | None = None
    sampling: Sampling = field(default_factory=Sampling)
    delta: float = 0.05
    tuned: bool = False  # the learner's settings were chosen by looking at `train`
    rivals: tuple[Learner[Any, Any], ...] = ()  # from these, if they were fixed beforehand

    @cached_property
    def objectives(self) -> Objectives | None:
        """None unless the learner has a dual. Raises NotApplicable if the problem is not convex."""
        if isinstance(self.learner, Dual):
            return self.learner.objectives(self.model, self.train)
        return None

    @cached_property
    def trials(self) -> Trials | None:
        """None if the task has no failures to count. Raises NotApplicable if they prove nothing."""
        if type(self.train).failures is Task.failures:
            return None
        test, rows = self.held_out
        if (failures := test.failures_among(rows, self.model, self.train)) is None:
            return None
        model, baseline = failures.model, failures.baseline
        subject = f"{failures.event} on new {self.sampling.unit}"
        return Trials(subject, len(model), int(model.sum()), float(baseline.mean()))

    @cached_property
    def losses(self) -> Losses | None:
        """Of the independent held-out rows, if the task declares a bounded loss."""
        if self.trials is None:
            return None
        test, rows = self.held_out
        losses: Losses | None = test.losses(self.model, self.train)
        return losses and losses._replace(model=losses.model[rows], baseline=losses.baseline[rows])

    @property
    def held_out(self) -> tuple[Any, Any]:
        """The held-out data, and an index of those of its rows that are independent."""
        if self.sampling.fault:
            raise NotApplicable(self.sampling.fault)
        if self.test is None:
            raise NotApplicable("no rows were held out")
        rows = self.sampling.independent
        return self.test, slice(None) if rows is None else rows

    def counted(self, despite: Sequence[str] = ()) -> Counted:
        """For a bound on training rows. Raises NotApplicable unless they are independent, and the
        preparation took nothing from them but what the bound holds `despite`, such as "scaling".
        """
        if self.sampling.fault:
            raise NotApplicable(self.sampling.fault)
        if self.sampling.unit != "rows" or not isinstance(self.train, Rows):
            raise NotApplicable("the training rows are not independent of each other")
        if self.train.columns.sparse:
            raise NotApplicable("bounds on training rows are worked out for dense rows only")
        if learned := [each for each in self.sampling.learned if each not in despite]:
            raise NotApplicable(
                f"the rows that it would count also decided the {listed(learned)}; {_ARRANGE}"
            )
        return self._counted

    @cached_property
    def _counted(self) -> Counted:
        train: Any = self.train
        rows, apart = train.counted, train.apart
        assumes = [
            "The training rows and the new rows are independent draws from one source.",
            "No column, setting or seed was chosen by trying it on these rows before this run.",
            *self.sampling.scope,
        ]
        if hasattr(train, "classes"):
            assumes.append("The source has no other classes than these.")
        if apart is None:
            assumes.append("The source has no missing values.")
        if twins := repeats(train.X):
            assumes.append(f"Chance alone made {counted(twins, 'training row')} repeat another.")
        return Counted(rows, apart, tuple(assumes))

    def tries(self, of: Callable[[Any], object] = lambda learner: learner) -> int:
        """How many learners tuning chose among, or values `of` them. A bound divides delta by it."""
        if self.tuned and not self.rivals:
            raise NotApplicable(f"the settings were tuned on the rows it would count; {_ARRANGE}")
        return len({repr(of(each)) for each in self.rivals}) or 1


def certificates(
    run: Run, bounds: Iterable[type[Bound]], first: type[Bound] | None = None
) -> tuple[Certificate, ...]:
    """Optimality, then theorems, then risk bounds: `first`, the usual headline, and the rest."""
    found: list[Certificate] = []
    for bound in sorted(
        bounds, key=lambda b: (get_args(Guarantee).index(b.guarantee), b is not first, -b.headline)
    ):
        if (certificate := asked(bound, run) if bound is first else _ask(bound, run)) is None:
            continue
        later = any(other.kind == "risk" for other in found)
        if certificate.kind == "risk" and later and certificate.status != "not-applicable":
            certificate = replace(certificate, assumes=(*certificate.assumes, _ALONE))
        found.append(certificate)
    return tuple(found)


def digested(certificates: Sequence[Certificate]) -> tuple[list[Certificate], list[Certificate]]:
    """For a reader: the chief ones, and the risk bounds after the headline. Among those, the vacuous
    ones become one, and so do any that are refused for one reason.
    """
    later = [each for each in certificates if each.kind == "risk"][1:]
    groups: dict[tuple[int, str], list[Certificate]] = {}
    for each in later:
        key = {"vacuous": "", "not-applicable": each.claim}.get(each.status, each.id)
        groups.setdefault((get_args(Status).index(each.status), key), []).append(each)
    merged = [_merged(groups[key]) for key in sorted(groups, key=lambda key: key[0])]
    return [each for each in certificates if each not in later], merged


def _merged(group: Sequence[Certificate]) -> Certificate:
    if len(group) == 1:
        return group[0]
    claim = f"{group[0].claim} ({', '.join(each.id for each in group)})"
    if group[0].status == "vacuous":
        claim = f"Limits: {', '.join(f'{c.id} {at_most(c.limit or 0)}' for c in group)}."
    return Certificate(id=f"{len(group)} bounds", kind="risk", claim=claim, status=group[0].status)


def asked(bound: type[Bound], run: Run) -> Certificate:
    """The certificate of a bound that the user named, and who is owed an answer."""
    return _ask(bound, run) or _refusal(
        bound, f"it does not cover {run.learner.id} on this task. See `mlreg show {bound.id}`"
    )


def _refusal(bound: type[Bound], reason: object) -> Certificate:
    claim = f"No guarantee: {reason}."
    return Certificate(id=bound.id, kind=bound.guarantee, claim=claim, status="not-applicable")


def _ask(bound: type[Bound], run: Run) -> Certificate | None:
    try:
        if (found := bound.certify(run)) is None:
            return None
        if not isinstance(found, Certificate):
            raise TypeError(f"certify gave a {type(found).__name__}, not a Certificate")
        if found.kind == "risk" and bound.iid and run.sampling.fault:
            raise NotApplicable(run.sampling.fault)
        return found
    except NotApplicable as reason:
        return _refusal(bound, reason)
    except Exception as error:  # one faulty plugin must not cost the user a finished fit
        return _refusal(bound, f"the bound itself failed ({type(error).__name__}: {error})")


def at_most(value: float, digits: int = 3, *, percent: bool = False) -> str:
    """An upper limit in few digits. It is rounded up, so that the words claim no more than it."""
    if not math.isfinite(value):
        return str(value)
    shown = Context(digits, ROUND_CEILING).create_decimal(Decimal(repr(float(value))))
    if percent:
        return f"{(shown * 100).normalize():f}%"
    return f"{shown.normalize():,f}" if 1e-4 <= abs(value) < 1e15 else f"{float(shown):.{digits}g}"


def confidence(delta: float) -> str:
    """'95%' for 0.05, with every digit that it needs."""
    exact = Context(prec=400)
    return f"{exact.fma(Decimal(repr(delta)), -100, 100).normalize(exact):f}%"
