"""Gymnasium's environments as decision processes."""

from typing import Any

import numpy as np

from mlreg import InputError


def read(task: Any, environment: Any) -> Any:
    try:
        import gymnasium
    except ImportError:
        raise InputError("--gym needs Gymnasium: pip install 'mlreg[gym]'.") from None
    try:
        env = gymnasium.make(environment) if isinstance(environment, str) else environment
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"Gymnasium cannot make {environment!r}: {error}") from None
    spaces: list[Any] = [getattr(env, name, None) for name in ("observation_space", "action_space")]
    if not all(isinstance(space, gymnasium.spaces.Discrete) for space in spaces):
        raise InputError(
            f"The states and actions must be Discrete; got {spaces[0]} and {spaces[1]}."
        )
    if (size := int(spaces[0].n) * int(spaces[1].n)) > 10**7:
        raise InputError(
            f"The environment has {size:,} states × actions, and the limit is 10,000,000."
        )
    states, actions = (np.arange(space.start, space.start + space.n) for space in spaces)
    names, n = [*map(str, states), "end"], len(states)
    inner: Any = env
    while type(inner).__name__ in ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker"):
        inner = inner.env
    if not hasattr(inner, "P") or getattr(inner, "fickle_passenger", False):
        state, action = divmod(np.arange(size), len(actions))
        made = task.coded(names, actions, state, action, state, 1.0, 0.0)
        made.simulator = env
        return made
    rows = [
        (s, a, n if ends else after - states[0], chance, reward)
        for s in range(n)
        for a in range(len(actions))
        for chance, after, reward, ends in inner.P[states[s]][actions[a]]
    ]
    made = task.coded(names, actions, *map(np.array, zip(*rows, strict=True)))
    if hasattr(inner, "initial_state_distrib"):
        made.start = np.r_[inner.initial_state_distrib, 0.0]
    return made
