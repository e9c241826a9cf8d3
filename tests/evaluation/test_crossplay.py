import io
import signal
import threading
import time

import jax.numpy as jnp
import numpy as np
import pytest
import toy
from helpers import level, untrained
from PIL import Image

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.evaluation import crossplay
from ocued_kit.evaluation.levels import named_levels

# Only chef 0 can get at anything.
ONE_SIDED = level("WWPWWWW", "OA XWAW", "WBWWWWW")
LARGE = level("W" * 9 + "PW", "OA" + " " * 7 + "AX", "WB" + "W" * 9)


def test_a_partner_is_met_in_both_seats():
    played = ok.evaluate("scripted", {"one-sided": ONE_SIDED}, "stay", episodes=2)
    assert list(played) == ["level", "partner", "seat", "episode", "return", "solved", "seen"]
    assert played["seat"].tolist() == [0, 0, 1, 1]
    assert played["solved"].tolist() == [True, True, False, False]
    assert (played["return"] % 20 == 0).all()


@pytest.mark.always
def test_returns_are_clean_seeded_and_in_the_rows_of_their_levels():
    policy, cues = toy.train().policy, {"zero": jnp.array(0), "one": jnp.array(1)}
    played = ok.evaluate(policy, cues, episodes=300)
    assert played.equals(ok.evaluate(policy, cues, episodes=300))
    assert not played.equals(ok.evaluate(policy, cues, episodes=300, seed=1))
    assert set(played["return"]) == {0, 1, 2}
    # A partner who always says 0 is right on one level and wrong on the other.
    returns = ok.evaluate(policy, cues, "stay", episodes=300).groupby("level")["return"].agg(set)
    assert returns.to_dict() == {"zero": {1, 2}, "one": {0, 1}}


def test_levels_come_as_names_files_texts_and_values_of_any_size(tiny_run, tmp_path):
    (tmp_path / "mine.txt").write_text(ONE_SIDED.to_text())
    levels = ["coord_ring", tmp_path / "mine.txt", LARGE.to_text(), ONE_SIDED]
    played = ok.evaluate(tiny_run.folder, levels, "random", episodes=1)
    assert list(played["level"].unique()) == ["coord_ring", "mine", "level-2", "level-3"]


def test_no_level_is_lost_to_another_of_the_same_name(tmp_path):
    (tmp_path / "level-1.txt").write_text(ONE_SIDED.to_text())
    named = named_levels(kitchen.Kitchen(), iter([tmp_path / "level-1.txt", LARGE]))
    assert list(named.values()) == [ONE_SIDED, LARGE]


def test_a_grid_policy_pairs_with_another_view_and_refuses_a_level_too_large(tiny_run):
    grid = untrained({"view": "grid", "levels": "coord_ring"})
    played = ok.evaluate(grid, ["coord_ring", ONE_SIDED], tiny_run.policy, episodes=1)
    assert played["seen"].tolist() == [True, True, False, False]
    with pytest.raises(ok.KitError, match=r"wide is too large.* 3 by 11 does not fit 6 by 9"):
        ok.evaluate(tiny_run.policy, {"wide": LARGE}, grid)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"partner": range(10**30)}, "1,000,000 items at most"),
        ({"episodes": 0}, "episodes must be from 1 to 10,000"),
        ({"seed": -1}, "seed must be from 0"),
        ({"seed": 10**5000}, "100 digits at most"),
        ({"seat": 2}, "seat must be from 0 to 1"),
        ({"partner": "randm"}, "Did you mean 'random'"),
        ({"levels": 3}, "is not a level"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(ok.KitError, match=message):
        ok.evaluate("random", **arguments)


def test_a_recording_replays_by_the_rules_and_makes_a_gif(tmp_path):
    recording = ok.watch("scripted", {"<b>mine</b>": ONE_SIDED})
    (episode,) = recording.episodes.values()
    state = episode.states[0]
    for actions, reward in zip(episode.actions, episode.rewards, strict=True):
        state, outcome = kitchen.Kitchen().step(None, state, actions)
        assert outcome.reward == reward
    assert episode.rewards.sum() > 100 and len(episode.states) == 401

    recording.save_gif(tmp_path / "new" / "a.gif", steps=30)
    gif = Image.open(io.BytesIO((tmp_path / "new" / "a.gif").read_bytes()))
    assert gif.n_frames == 31
    gif.seek(30)
    error = np.asarray(gif.convert("RGB"), int) - np.asarray(recording.frame(30))
    assert np.abs(error).mean() < 3
    assert "<b>" not in recording._repr_html_()


def test_the_policy_takes_the_seat_that_is_asked_for():
    for seat in (0, 1):
        played = ok.evaluate("scripted", ONE_SIDED, "stay", episodes=4, seat=seat)
        assert played[["seat", "solved"]].values.tolist() == [[seat, seat == 0]] * 4
        (episode,) = ok.watch("scripted", ONE_SIDED, "stay", seat=seat).episodes.values()
        assert episode.players.index("scripted") == seat
        assert (episode.actions[:, 1 - seat] == 4).all() and episode.rewards.any() == (seat == 0)


def test_an_interrupt_ends_a_long_evaluation_within_a_batch_or_two(monkeypatch):
    batches = []

    def interrupt_once(*arguments):
        batches.append(1)
        if len(batches) == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.1)
        return {"return": np.zeros(len(arguments[-1]))}

    monkeypatch.setattr(crossplay, "_read_episodes", interrupt_once)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # It may be ignored here.
    try:
        with pytest.raises(KeyboardInterrupt):
            ok.evaluate("stay", episodes=10_000)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert len(batches) < 50  # Of 196.


def test_the_batches_of_one_match_are_played_side_by_side(monkeypatch):
    both = threading.Barrier(2, timeout=20)

    def meet(*arguments):
        both.wait()
        return {"return": arguments[-1], "stalled": arguments[-1]}

    monkeypatch.setattr(crossplay, "_read_episodes", meet)
    monkeypatch.setattr(crossplay, "THREADS", 2)
    played = ok.evaluate("stay", "cramped_room", "stay", episodes=256)
    assert played["return"].tolist() == played["seat"].tolist() == [0] * 256 + [1] * 256
