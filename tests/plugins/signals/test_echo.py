"""The echo canceller on speech, from file to file."""

import numpy as np
import pytest
import soundfile
from pytest import approx

import mlreg
from calls import ESPEAK, RATE, call, during, room, through
from mlreg_plugins.signals import Recording

pytestmark = pytest.mark.skipif(not ESPEAK, reason="needs espeak-ng, which makes the speech")


def cleaned(microphone, speaker, id="echo-canceller", **settings):
    """The clean sound, the scores and the model."""
    data = Recording(microphone, speaker, RATE)
    model = mlreg.get(id, **settings).fit(data)
    return np.concatenate([*model.restarted().run(data)]).squeeze(), data.metrics(model), model


@pytest.mark.parametrize(("seed", "delay"), [(0, 800), (1, 0), (2, 9000)])
def test_echo_alone(seed, delay):
    made = call(seed, delay=delay)
    clean, scores, model = cleaned(made.microphone, made.speaker)
    assert made.removed(clean, 10, 30) > 30
    late = during(15, 30)
    assert scores["erle_db"] == approx(
        10 * np.log10(made.microphone[late].var() / clean[late].var()), abs=1
    )
    assert scores["erle_db"] > 30
    learned = np.r_[np.zeros(model.delay + 100), model.response.ravel()][100:]
    assert np.corrcoef(learned, room(seed, delay)[: len(learned)])[0, 1] > 0.9


@pytest.mark.parametrize(
    ("seed", "loudness", "voices"),
    [
        (0, 1, ("en", "en+f3")),
        (1, 3, ("en+f2", "en+m3")),
        (2, 0.3, ("en", "en+f3")),
        (3, 1, ("en", "en")),
    ],
)
def test_both_ends_speaking(seed, loudness, voices):
    made = call(seed, talk=(15, 22), loudness=loudness, voices=voices)
    clean, scores, _ = cleaned(made.microphone, made.speaker)
    assert min(made.removed(clean, t, t + 1) for t in range(15, 24)) > 20
    assert clean @ made.near / (made.near @ made.near) == approx(1, abs=0.01)
    assert scores["erle_db"] > 30 > 15 > scores["overall_db"]


def test_plain_nlms_is_upset_by_it_and_says_so():
    made = call(talk=(15, 22), delay=0)
    clean, _, model = cleaned(made.microphone, made.speaker, "nlms")
    assert made.removed(clean, 15, 22) < 15
    assert "near end" in model.notes[0]


@pytest.mark.parametrize("seed", range(3))
def test_recovery_after_the_room_changes(seed):
    made = call(seed, change=12)
    clean, *_ = cleaned(made.microphone, made.speaker)
    assert made.removed(clean, 12, 12.5) < 10
    assert made.removed(clean, 17, 20) > 20
    assert made.removed(clean, 24, 30) > 30


def test_an_echo_that_cannot_be_cancelled_gets_no_flattering_score():
    made = call()
    distorted = through(room(0, 800), np.clip(made.speaker, -0.04, 0.04))
    clean, scores, _ = cleaned(distorted, made.speaker)
    assert scores["erle_db"] < 10 * np.log10(distorted.var() / clean[during(15, 30)].var()) + 3


def test_unrelated_sound_is_left_as_it_is():
    made = call(seconds=10, talk=(0, 10))
    clean, _, model = cleaned(made.near + made.noise, made.speaker)
    assert "Found no echo" in model.notes[0]
    assert np.std(clean - made.near - made.noise) < 0.05 * made.near.std()


@pytest.fixture
def run(cli):
    def command(microphone, speaker, *more, encoding="FLOAT", rate=RATE, code=0):
        soundfile.write("mic.wav", microphone, RATE, encoding)
        soundfile.write("far.wav", speaker, rate, encoding)
        files = "mic.wav", "--reference", "far.wav", "--predictions", "clean.wav"
        found = cli("run", "echo-canceller", *files, "--json", *more, code=code)
        return " ".join(found.output.split()) if code else (found, soundfile.read("clean.wav")[0])

    return command


@pytest.mark.parametrize("encoding", ["PCM_16", "PCM_24", "DOUBLE"])
def test_integer_sound_is_the_same_as_float(run, encoding):
    made = call(seconds=6)
    whole = [np.round(each * 2**15).astype(np.int16) for each in (made.microphone, made.speaker)]
    expected, found = (
        run(*(each / 2**15 for each in whole), encoding=e) for e in ("FLOAT", encoding)
    )
    assert found[0] == expected[0]
    assert abs(found[1] - expected[1]).max() <= 2**-15
    assert soundfile.info("clean.wav").subtype == encoding
    assert cleaned(*whole)[1] == expected[0]["metrics"]["train"]


def test_two_microphones_and_two_loudspeakers(run):
    one, other = call(0, 20), call(1, 20, voices=("en+f3", "en"))
    speakers = np.column_stack([one.speaker, other.speaker[::-1]])
    heard = [
        sum(through(room(2 * i + j, 500), speakers[:, j]) for j in range(2)) / 4 for i in range(2)
    ]
    found, clean = run(np.transpose(heard), speakers)
    assert clean.shape == speakers.shape
    assert (np.std(heard, axis=1) > 10 * clean[during(14, 20)].std(axis=0)).all()
    assert found["metrics"]["train"]["erle_db"] > 20


def test_a_microphone_file_that_starts_late(run):
    made = call(seconds=15)
    found, _ = run(made.microphone[4000:], made.speaker)
    assert found["model"]["strongest_path_ms"] == (800 - 4000) / 16
    assert found["metrics"]["train"]["erle_db"] > 25
    assert "200 ms before the reference" in found["data"]["notes"][0]


def test_a_saved_room_cleans_new_sound_from_its_start(run, cli):
    made = call(seconds=20)
    run(made.microphone[during(0, 15)], made.speaker, "--save", "m")
    soundfile.write(
        "new.wav", np.column_stack([made.microphone, made.speaker])[during(15, 20)], RATE
    )
    cli("predict", "m", "new.wav", "--out", "out.wav")
    clean = np.r_[np.zeros(15 * RATE), soundfile.read("out.wav")[0]]
    assert made.removed(clean, 15.5, 17) > 15
    assert (
        "one file of 2 channels" in cli("predict", "m", "mic.wav", "--out", "b.wav", code=2).output
    )


def test_sound_that_cannot_be_used_is_named(run, cli, tmp_path):
    made = call(seconds=2)
    assert "16,000 Hz and the reference is at 8,000 Hz" in run(
        made.microphone, made.speaker, rate=8000, code=2
    )
    assert "reference is silent" in run(made.microphone, 0 * made.speaker, code=2)
    assert "sample 5 is not a finite" in run(
        np.r_[np.zeros(5), np.nan, made.microphone], made.speaker, code=2
    )
    assert "should end in .wav" in run(
        made.microphone, made.speaker, "--predictions", "a.csv", code=2
    )
    (tmp_path / "mic.wav").write_text("a,b\n1,2\n")
    assert (
        "as sound"
        in cli("run", "echo-canceller", "mic.wav", "--reference", "far.wav", code=2).output
    )
    assert not (tmp_path / "clean.wav").exists()
