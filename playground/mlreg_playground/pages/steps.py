"""Watching a learner learn: a slider over its steps, and a play button."""

from collections.abc import Hashable
from typing import Any

import streamlit as st

from mlreg import InputError, Result, Split
from mlreg.render import markup
from mlreg.workflow import loading
from mlreg_playground import link, show, work
from mlreg_playground.frames import Frame, frames_of, track, tracks
from mlreg_playground.recipe import Inputs

_PACE = 0.45  # seconds a frame


def section(result: Result, inputs: Inputs, key: Hashable) -> None:
    def with_frames() -> tuple[Split, list[Frame]]:
        named = inputs.without("tune", "criterion", "cv", "explain").arguments()
        split = loading.split_for(result.learner, **named)
        return split, frames_of(result, split)

    split, frames = work.done(("frames", key), with_frames, work.allowance(inputs))
    steps, asked = [frame.step for frame in frames], link.get("step")
    if not frames:
        raise InputError(f"{result.learner.id} took no steps on this data.")
    session = st.session_state
    if session.get("frames") != key:
        at = int(asked) if asked and asked.isdecimal() else 1
        session.update(frames=key, playing=False, step=min(steps, key=lambda step: abs(step - at)))
    names = tracks(frames)
    followed = link.get("follow")
    session["follow"] = followed if followed in names else next(iter(names), None)
    st.fragment(_player, run_every=_PACE if session["playing"] else None)(frames, names, split)


def _player(frames: list[Frame], names: list[str], split: Split) -> None:
    session: Any = st.session_state
    steps, playing = [frame.step for frame in frames], session["playing"]
    if playing and session.pop("shown", None) == session["step"]:
        session["step"] = steps[min(steps.index(session["step"]) + 1, len(steps) - 1)]
    session["shown"] = session["slider"] = step = session["step"]

    def moved() -> None:
        session.update(step=session["slider"], shown=None)
        link.put("step", str(session["step"]))

    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        label, icon = (
            ("Pause", ":material/pause:") if playing else ("Play", ":material/play_arrow:")
        )
        pressed = st.button(label, icon=icon, type="primary", key="play", disabled=len(steps) < 2)
        if len(steps) > 1:
            st.select_slider("Step", steps, key="slider", on_change=moved)
        if len(names) > 1:
            st.selectbox(
                "Follow",
                names,
                key="follow",
                width=190,
                on_change=lambda: link.put("follow", session["follow"]),
            )
    if pressed or (playing and step == steps[-1]):
        again = not playing and step == steps[-1]
        session.update(playing=not playing, step=steps[0] if again else step, shown=None)
        link.put("step", str(session["step"]))
        st.rerun()
    with show.guarded():
        _frame(frames, frames[steps.index(step)], session["follow"], split)


def _frame(frames: list[Frame], now: Frame, followed: str | None, split: Split) -> None:
    left, right = show.halves()
    shown = [*now.model.views(split.train), *split.train.views(now.model)]
    with left:
        if picture := show.main_picture(shown):
            show.view(picture, 440)
        if len(frames) < frames[-1].step:
            show.html(markup.caption(f"{len(frames)} of {frames[-1].step:,} steps are shown."))
    with right:
        if followed:
            show.view(track(frames, followed, now), 290)
        show.html(markup.cards(now.theorems))
