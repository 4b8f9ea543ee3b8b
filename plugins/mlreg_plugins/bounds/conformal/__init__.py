"""Split conformal prediction: sets, intervals and lower limits around any learner."""

__all__: list[str] = []
