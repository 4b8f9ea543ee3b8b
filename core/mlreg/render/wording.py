"""A result in words, the same for every front end."""

from collections.abc import Sequence
from typing import get_args

from mlreg.base.errors import listed
from mlreg.base.settings import format_value
from mlreg.protocols.certificate import Certificate, Status, at_least, at_most
from mlreg.workflow.evaluation import Evaluation
from mlreg.workflow.result import Result
from mlreg.workflow.stand_ins import External

NOT_CONVERGED = "The fit did not converge."


def opening(result: Result) -> str:
    if isinstance(result.learner, External):
        return f"Scored the predictions for {result.data.fitted}."
    return f"{result.learner.id} fitted {result.data.fitted}."


def evaluated(found: Evaluation) -> str:
    files = listed((file.name for file in found.files), 3)
    rows, scored = found.data.rows, found.data.test
    return f"{found.learner} on {rows:,} rows of {files}, of which {scored:,} were scored."


def task_line(result: Result) -> str:
    facts = (f"{name} {v!r}" for name, v in result.facts.items() if not isinstance(v, list))
    return f"Task: {', '.join([result.task, *facts])}. Seed {result.seed}."


def tuning_line(result: Result) -> str:
    if not (result.tuning and result.tuning.chosen):
        return ""
    chosen = " ".join(
        f"{name}={format_value(value)}" for name, value in result.tuning.chosen.items()
    )
    return f"Tuned on the training rows by {result.tuning.measure}: {chosen}."


def claim(certificate: Certificate) -> str:
    useless = certificate.kind == "risk" and certificate.status == "vacuous"
    return certificate.claim + (" That is no better than the baseline." if useless else "")


def limit(certificate: Certificate, digits: int) -> str:
    return (at_least if certificate.side == "lower" else at_most)(certificate.limit or 0, digits)


def grouped(certificates: Sequence[Certificate]) -> tuple[list[Certificate], list[Certificate]]:
    """For a reader: the chief ones, and the risk bounds after the headline. Among those, the vacuous
    ones become one, and so do any that are refused for one reason. Those that repeat the headline's go.
    """
    risks = [each for each in certificates if each.kind == "risk"]
    later = risks[1:]
    groups: dict[tuple[int, str], list[Certificate]] = {}
    for each in later:
        if each.status == "not-applicable" and each.claim == risks[0].claim:
            continue
        key = {"vacuous": "", "not-applicable": each.claim}.get(each.status, each.id)
        groups.setdefault((get_args(Status).index(each.status), key), []).append(each)
    merged = [_merged(groups[key]) for key in sorted(groups, key=lambda key: key[0])]
    return [each for each in certificates if each not in later], merged


def _merged(group: Sequence[Certificate]) -> Certificate:
    if len(group) == 1:
        return group[0]
    claim = f"{group[0].claim} ({', '.join(each.id for each in group)})"
    if group[0].status == "vacuous":
        claim = f"Limits: {', '.join(f'{c.id} {limit(c, 3)}' for c in group)}."
    return Certificate(id=f"{len(group)} bounds", kind="risk", claim=claim, status=group[0].status)
