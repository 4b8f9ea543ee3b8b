"""The Bound protocol."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, get_args

from mlreg.protocols.certificate import Certificate, Guarantee, Status
from mlreg.protocols.component import Component
from mlreg.protocols.learner import Learner
from mlreg.protocols.run import Run


class Plan(NamedTuple):
    """What a run does for a bound that is named in `--certify`."""

    learner: Learner[Any, Any]
    aside: float = 0.0  # the share of training rows that fix all that the bound needs fixed
    blind: bool = False  # whether tuning sees only those. If not, delta is divided among candidates


class Tally(NamedTuple):
    """Of `n` independent losses between 0 and 1: their total, and the mean that was promised."""

    n: int
    total: float
    promised: float


class Bound(Component, kind="bound"):
    """A theorem. Its settings are the numbers in its statement, and a sample size is called `n`."""

    guarantee: ClassVar[Guarantee]
    headline: ClassVar[bool] = False  # the one risk bound that is chosen before the data is seen
    iid: ClassVar[bool] = True  # whether, as a risk bound, it needs independent rows
    weighted: ClassVar[bool] = False  # whether, as a risk bound, it counts rows by their weights
    scale_free: ClassVar[bool] = False  # whether its claim survives a monotone change of the target
    side: ClassVar[Literal["upper", "lower"]] = "upper"  # lower: the truth is at least the limit

    @abstractmethod
    def limit(self) -> float: ...

    def claim(self) -> str:
        """What the limit means, in words that a non-specialist can repeat."""
        return f"The limit is {self.limit():.6g}."

    @classmethod
    def cases(cls) -> Any:
        """For `mlreg check`: a Hypothesis strategy of (bound, a value it must cover, the case)."""
        return None

    @classmethod
    def certify(cls, run: Run) -> Certificate | None:
        """None if the theorem is about other runs. Raises NotApplicable if an assumption failed."""
        return None

    @classmethod
    def judged(cls, run: Run) -> Run:
        """Under a transformed target, risks are in the file's units and all else is of the fit itself."""
        return run if cls.guarantee == "risk" and not cls.scale_free else run.as_fitted

    @classmethod
    def leads(cls, run: Run) -> bool:
        """Whether it takes the place of the usual headline. No held-out outcome may decide that."""
        return False

    @classmethod
    def tally(cls, certificate: Certificate, run: Run) -> Tally | None:
        """For `mlreg evaluate`: what the held-out rows of `run` say of a certificate of an earlier run.

        None if they say nothing. A bound with a `truth` of its own must write this too.
        """
        writer = next(each for each in cls.__mro__ if "truth" in vars(each))
        if writer is not Bound or certificate.limit is None or (trials := run.trials) is None:
            return None
        return Tally(trials.n, trials.errors, certificate.limit)

    @classmethod
    def plan(cls, learner: Learner[Any, Any]) -> Plan:
        """How to meet the assumptions. Planning for the planned learner must change nothing."""
        return Plan(learner)

    @classmethod
    def truth(cls, run: Run, population: Any) -> float:
        """What a risk certificate's limit is a limit on, measured on this data."""
        return float(population.failures(run.model, run.train).model.mean())

    @classmethod
    def certificate(
        cls,
        claim: str,
        status: Status,
        limit: float | None = None,
        observed: float | None = None,
        assumes: Sequence[str] = (),
        delta: float | None = None,
    ) -> Certificate:
        """One in this bound's name, for `certify` to return."""
        numbers: Any = {"limit": limit, "observed": observed, "delta": delta, "side": cls.side}
        return Certificate(
            id=cls.id,
            kind=cls.guarantee,
            claim=claim,
            status=status,
            assumes=(*assumes,),
            **numbers,
        )

    @classmethod
    def _validate(cls) -> None:
        if getattr(cls, "guarantee", None) not in get_args(Guarantee):
            raise TypeError(f"its `guarantee` must be one of {', '.join(get_args(Guarantee))}")
        super()._validate()
