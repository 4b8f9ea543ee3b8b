"""The certificate that prediction errors were minimised."""

from typing import Annotated, Any

from mlreg import Bound, Certificate, Run, Setting, Status, at_most
from mlreg_plugins.signals.polynomial_model import Polynomials


class Orthogonality(Bound, id="orthogonality"):
    """Orthogonality: errors are least when their slopes in the parameters explain none of them.

    With θ the angle between the errors and the span of those slopes, a Gauss-Newton step promises
    to lower the sum of squares by cos²θ of itself.
    """

    theorem = (
        "For a predictor that is linear in its parameters, that is exactly the distance from the "
        "optimum. For any other it vanishes at every stationary point, of which there may be several."
    )
    formula = r"\|e\|^2 - \min_\delta \|e - J\delta\|^2 = \|e\|^2 \cos^2\theta"
    guarantee = "optimality"

    squares: Annotated[float, Setting("The sum of the squared errors", least=0)] = 1.0
    cosine: Annotated[float, Setting("cos θ", least=0, most=1)] = 0.01

    def limit(self) -> float:
        return self.squares * self.cosine**2

    def claim(self) -> str:
        return f"A linear predictor's squared errors can fall by at most {at_most(self.limit())}."

    @classmethod
    def certify(cls, run: Run) -> Certificate | None:
        if not isinstance(model := run.model, Polynomials):
            return None
        train: Any = run.train
        found = model.slope(train)
        squares = f"the squared errors sum to {found.errors @ found.errors:.8g}"
        status: Status = "holds" if found.level else "violated"
        claim = (
            f"The solver reached a stationary point: {squares}, and their slopes explain "
            f"{at_most(found.gain, 2)} of that. There may be better ones."
        )
        if model.shared or not model.na + model.nc + model.nd:
            gap = at_most(found.gain, 2)
            claim = (
                f"The solver reached the optimum: {squares}, within {gap} of the least possible."
            )
        if not model.converged:
            status, claim = "vacuous", f"This is no stationary point: {squares}, and could fall."
        return cls.certificate(
            claim=claim,
            limit=found.allowed,
            observed=found.gain,
            status=status,
        )
