"""The network against a reference figure."""

import numpy as np

import mlreg


def test_the_network_on_digits():
    """`make bench` tunes it for each seed."""
    learner = mlreg.get("mlp", alpha=0.1, early_stopping=False)
    assert (
        np.mean([mlreg.run(learner, "digits", seed=k).metrics["test"]["error"] for k in range(5)])
        < 0.03
    )
