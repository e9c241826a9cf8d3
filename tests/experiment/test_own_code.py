"""Curricula and views from a user's notebook cell or script."""

import runpy
import shutil
import sys
from functools import wraps

import jax
import ladder
import pytest
import toy

import ocued_kit as ok
from ocued_kit.envs.contract import VIEWS
from ocued_kit.labs.toy import Toy
from ocued_kit.registry import Registry
from ocued_kit.runners.runner import CURRICULA
from ocued_kit.runners.scores import SCORES

CELL = """
import jax
import ocued_kit as ok
import toy

SCALE = {scale}

@ok.register_curriculum("scout")
class Scout(ok.Runner):
    def init(self, key):
        return super().init(key).replace(extra=0.0)

    def update(self, state):
        key, level_key, scout_key, play_key, learn_key = jax.random.split(state.key, 5)
        levels, seats = self.new_levels(level_key), self.seats(state.student)
        scouted, played = self.play(scout_key, levels, seats), self.play(play_key, levels, seats)
        student, losses = self.learn(learn_key, state.student, played)
        metrics = {{"total": state.extra + SCALE, "steps_played": 2 * scouted.episode_return.size}}
        return state.replace(key=key, student=student, extra=metrics["total"]), losses | metrics

@ok.register_view("scaled")
class Scaled(toy.Glimpse):
    def observe(self, context, state, seat):
        return SCALE * super().observe(context, state, seat)
"""


@pytest.fixture
def run_cell(tmp_path):
    def run(scale):
        path = tmp_path / f"cell_{scale}.py"
        path.write_text(CELL.format(scale=scale))
        return runpy.run_path(str(path))

    return run


def test_a_users_curriculum_logs_its_own_metrics_and_resumes_with_its_own_state(run_cell, tmp_path):
    run_cell(2)
    toy.train(tmp_path / "run", curriculum="scout", steps=36)
    run_cell(2)
    logs = toy.train(tmp_path / "run", curriculum="scout", steps=54).logs
    assert logs["total"].tolist() == [2, 4, 6]
    assert (logs["steps_played"] == 2 * logs["steps_learned"]).all()


def test_edited_or_missing_code_is_named_and_never_silently_resumed(
    run_cell, tmp_path, monkeypatch
):
    run_cell(2)
    folder = toy.train(tmp_path / "run", {"view": "scaled"}, curriculum="scout").folder
    run_cell(3)
    with pytest.raises(ok.KitError, match=r"other curriculum code; other view code.* undo the"):
        toy.train(folder, {"view": "scaled"}, curriculum="scout")
    with pytest.raises(ok.KitError, match="'scaled' has been edited"):
        ok.load_policy(folder)
    monkeypatch.delitem(VIEWS._entries, "scaled")
    with pytest.raises(ok.KitError, match=r"Unknown view 'scaled'.*registers it first"):
        ok.load_policy(folder)
    monkeypatch.delitem(CURRICULA._entries, "scout")
    with pytest.raises(ok.KitError, match=r"Unknown curriculum 'scout'.*registers it first"):
        ok.train(folder / "config.json", folder)
    run = ok.load_run(folder)
    assert run.finished and run.logs["total"].tolist() == [2, 4, 6, 8]
    with pytest.raises(ok.KitError, match=r"Unknown view 'scaled'.*--import"):
        ok.evaluate(run, jax.numpy.arange(2))


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(ok.KitError, match="'route' is built in"):
        ok.register_view("route")(toy.Glimpse)


@pytest.mark.parametrize(
    ("register", "base", "members", "message"),
    [
        (ok.register_curriculum, ok.runners.PLR, {"notes": "mine"}, "Mine.notes .* a method"),
        (ok.register_curriculum, ok.Runner, {"anneal_steps": 5}, "Mine.anneal_steps .* run sets"),
        (ok.register_curriculum, ok.Runner, {"__annotations__": {"trial": int}}, "Mine.trial"),
        (ok.register_network, ok.ActorCritic, {"any_size": 8}, "Mine.any_size .* True or False"),
        (ok.register_network, ok.ActorCritic, {"plans": ("a",)}, "Mine.plans .* True or False"),
    ],
)
def test_a_name_of_the_kits_cannot_be_given_another_meaning(register, base, members, message):
    with pytest.raises(ok.KitError, match=message):
        register("collides")(type("Mine", (base,), members))


@pytest.mark.parametrize("curriculum", ["plr", "paired"])
def test_extra_is_the_users_alone(curriculum):
    state = jax.eval_shape(ladder.runner(curriculum).init, jax.random.key(0))
    changed = state.replace(extra=state.buffer.replace(count=7))
    assert state.extra is None and changed.extra.count == 7 and changed.buffer is state.buffer


NETWORK = """
import ocued_kit as ok
from parts.scales import SCALE

@ok.register_network("bold")
class Bold(ok.ActorCritic):
    def __call__(self, memory, observation):
        memory, logits, values = super().__call__(memory, observation)  # {comment}
        return memory, {factor} * SCALE * logits, values
"""


@pytest.mark.parametrize("given", ["run", "experiment", "swept"])
def test_a_colleague_plays_a_policy_by_the_code_that_its_run_keeps(
    given, tmp_path, own_names, monkeypatch
):
    def write(**edits):
        (home / "mine.py").write_text(NETWORK.format(**{"comment": "", "factor": 2} | edits))
        ok.import_code(home / "mine.py")

    home, run = tmp_path / "home", tmp_path / "run"
    (home / "parts").mkdir(parents=True)
    for name, text in {"parts/__init__": "", "parts/scales": "SCALE = 3", "secret": ""}.items():
        (home / f"{name}.py").write_text(text)
    write()
    trained = toy.train(run, {"network.architecture": "bold"}).policy.fingerprint()
    kept = {path.relative_to(run / "code").as_posix() for path in run.glob("code/**/*.py")}
    assert kept == {"mine.py", "parts/__init__.py", "parts/scales.py", "toy.py"}

    write(comment="A comment changes nothing.")
    assert ok.load_policy(run).fingerprint() == trained
    write(factor=5)
    with pytest.raises(ok.KitError, match="network 'bold' has been edited"):
        ok.load_policy(run)

    shutil.rmtree(home)  # The colleague has the run alone.
    del ok.NETWORKS._entries["bold"], sys.modules["parts"], sys.modules["parts.scales"]
    with pytest.raises(ok.KitError, match=r"Unknown network.* ok\.import_code\(.* --import"):
        ok.load_policy(run)
    assert "parts" not in sys.modules
    for registry in (ok.ENVIRONMENTS, VIEWS):  # The run's copy of toy.py registers these again.
        monkeypatch.setattr(registry, "_entries", dict(registry._entries))
    shutil.copytree(run, tmp_path / "experiment/arm/seed-0")
    shutil.copytree(run, tmp_path / "swept/arm/envs=4/seed-0")
    ok.import_code(tmp_path / given)
    assert ok.load_policy(run).fingerprint() == trained


def test_a_view_can_mask_actions():
    @ok.register_view("only-zero")
    class OnlyZero(toy.Glimpse):
        def legal(self, context, state, seat):
            return jax.numpy.array([True, False])

    policy = toy.train(settings={"view": "only-zero"}).policy
    played = ok.evaluate(policy, jax.numpy.arange(2), episodes=8)
    assert played["return"].tolist() == [2] * 8 + [0] * 8


def test_a_broken_curriculum_is_reported_and_leaves_the_folder_free(tmp_path):
    @ok.register_curriculum("slip")
    class Typo(ok.Runner):
        def update(self, state):
            return state.studnet

    with pytest.raises(AttributeError, match="studnet"):
        toy.train(tmp_path, curriculum="slip")

    @ok.register_curriculum("slip")
    class NeverLearns(ok.Runner):
        def update(self, state):
            return state, {}

    with pytest.raises(ok.KitError, match="has not learned for 200 rounds"):
        toy.train(tmp_path, curriculum="slip")
    with pytest.raises(ok.KitError, match="needs a name"):
        ok.register_curriculum(NeverLearns)


def test_a_lab_that_is_loaded_later_leaves_a_users_namesake_in_place():
    names = Registry("environment")
    names.register("toy")(toy.Cue)
    names.register("toy")(Toy)
    assert names["toy"] is toy.Cue


def test_a_variable_that_changes_between_two_runs_reaches_their_evaluation_too(own_names):
    pay = 1.0

    @ok.register_env("paid")
    class Paid(toy.Cue):
        def step(self, key, state, actions):
            state, outcome = super().step(key, state, actions)
            return state, outcome.replace(reward=pay * outcome.done)

    def returns(run):
        return set(ok.evaluate(run, run.policy.env.random_level(jax.random.key(0)))["return"])

    for pay in (1.0, 5.0):
        assert returns(run := toy.train(None, {"env.name": "paid"})) == {pay}
    pay = 7.0
    assert returns(run) == {7.0}


def test_a_policy_in_memory_does_not_play_through_an_edited_view(run_cell):
    run_cell(2)
    run, levels = toy.train(None, {"view": "scaled"}), jax.numpy.arange(2)
    run_cell(3)
    with pytest.raises(ok.KitError, match="view 'scaled' has been edited"):
        ok.evaluate(run, levels)
    run_cell(2)
    assert len(ok.evaluate(run, levels, episodes=1)) == 2


def test_a_function_that_wraps_one_of_the_kits_is_still_the_users():
    registry, ours = Registry("score"), SCORES["max-mc"]
    registry.register("ours")(ours)
    registry.register("mine")(wraps(ours)(lambda trial: 2 * ours(trial)))
    assert registry.source_hash("mine") and not registry.source_hash("ours")
