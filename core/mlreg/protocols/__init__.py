"""What a plugin implements: Learner, Kernel, Loss, Bound and Metric, and what they are given."""

__all__: list[str] = []
