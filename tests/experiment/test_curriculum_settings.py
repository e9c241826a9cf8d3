import pytest
import toy

import ocued_kit as ok
from ocued_kit.experiment.plan import make_plan

FILE = """
steps = 1000
[curricula.plr]
steps = 2000
plr.temperature = 0.5
"""


def config(source, **changes):
    return make_plan(source, changes).config


def test_a_curriculums_defaults_lie_between_the_preset_and_what_the_user_sets(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(FILE)
    assert config("quick", curriculum="sfl").steps > config("quick").steps
    assert config(path, curriculum="sfl").steps == config(path).steps == 1000
    plr = config(path, curriculum="plr")
    assert (plr.steps, plr.plr.temperature, plr.accel) == (2000, 0.5, None)
    assert config(path, curriculum="plr", steps=5).steps == 5

    path.write_text(FILE.replace("curricula.plr", "curricula.prl"))
    with pytest.raises(ok.KitError, match="Unknown curriculum 'prl'"):
        config(path)


def test_a_stored_run_can_be_repeated_as_it_was_or_under_another_curriculum(tmp_path):
    run = toy.train(tmp_path, {"plr.staleness": 0.1}, curriculum="plr")
    assert config(tmp_path / "config.json").plr == run.config.plr
    assert config(tmp_path / "config.json", curriculum="dr").plr is None
    with pytest.raises(ok.KitError, match=r"another run, with curriculum='plr', not 'dr'\. It"):
        toy.train(tmp_path)


@pytest.mark.parametrize(
    ("curriculum", "settings", "message"),
    [
        ("dr", {"plr.buffer_size": 9}, r"plr.\* settings do nothing under dr. They are for plr, "),
        ("plr", {"accel.edits": 9}, "They are for accel, parallel-accel"),
        ("plr", {"plr.temprature": 1}, "Did you mean 'plr.temperature'"),
        ("plr", {"plr.score": "maxmc"}, "Did you mean 'max-mc'"),
        ("plr", {"plr.score": "disagreement"}, "network.value_heads=4"),
        ("plr", {"plr.score": "negative-return", "plr.by_rank": False}, "must not be negative"),
        ("robust-plr", {"plr.replay_chance": 0}, "plr.replay_chance cannot be 0"),
        ("parallel-plr", {"plr.replay_chance": 0.9}, "because every round replays"),
        ("parallel-accel", {"plr.replay_chance": 0.9}, "because every round replays"),
        ("accel", {"accel.start": "empty", "levels": "rooms-0"}, "Set accel.start=random"),
        ("accel", {"accel.parents": "hardest", "accel.parent_count": 200}, "cannot exceed envs"),
        ("accel", toy.SETTINGS, "ACCEL edits levels, but Cue has no method mutate"),
        ("minimax", toy.SETTINGS, "Cue has no method designer"),
        ("paired", {"levels": "rooms-0"}, "cannot train on given ones"),
        ("paired", {"teacher.students": 4}, "population-paired takes any number"),
        ("minimax", {"teacher.repeats": 3}, r"divisible by teacher.repeats \(3\)"),
        ("population-paired", {"teacher.students": 1}, "teacher.students cannot be 1"),
        ("sfl", {"sfl.keep": 999}, "nothing to leave out"),
        ("sfl", {"sfl.tries": 1}, "sfl.tries cannot be 1"),
        ("sfl", {"sfl.share": 0.001}, "not even one"),
    ],
)
def test_settings_that_cannot_work_together_are_refused_before_anything_compiles(
    curriculum, settings, message, tmp_path, monkeypatch
):
    monkeypatch.setattr("jax.jit", lambda *_: pytest.fail("Compiling began."))
    with pytest.raises(ok.KitError, match=message):
        ok.train("quick", tmp_path / "run", curriculum=curriculum, settings=settings)
    assert not list(tmp_path.iterdir())
