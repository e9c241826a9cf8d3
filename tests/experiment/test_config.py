from dataclasses import replace
from functools import cache

import jax
import numpy as np
import pytest
import toy
from helpers import KEY, ROOT, TINY, same

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.experiment.config import Config, dotted, known_groups
from ocued_kit.experiment.plan import make_plan
from ocued_kit.experiment.presets import PRESETS
from ocued_kit.models.building import initial_params, observation_shape
from ocued_kit.settings import is_built_in

# Another value for each setting that bears on the weights.
CHANGES = {
    "seed": 1,
    "steps": 90,
    "anneal_steps": 20,
    "envs": 4,
    "rollout_steps": 1,
    "partner": "random",
    "network.hidden": [16, 16],
    "network.memory": "lstm",
    "network.critic": "mappo",
    "network.shared_trunk": True,
    "network.value_heads": 2,
    "ppo.epochs": 1,
    "ppo.optimiser": "muon",
    "ppo.minibatches": 3,
    "ppo.learning_rate": 0.1,
    "ppo.learning_rate_anneal": 1,
    "ppo.entropy": 0.5,
    "ppo.entropy_anneal": 9,
    "ppo.discount": 0.5,
    "ppo.gae_lambda": 0.5,
    "ppo.clip": 0.001,
    "ppo.clip_value": True,
    "ppo.value_weight": 0.01,
    "ppo.max_grad_norm": 0.01,
    "reward.scale": 2,
    "reward.shaping_start": 0,
    "reward.shaping_end": 1,
    "reward.partner_share": 0,
}
# These need a network that has every part. It is enough that they change what it computes.
LAYERS = {
    "network.encoder": "cnn",
    "network.filters": [4],
    "network.padding": "valid",
    "network.experts": 2,
    "network.slots": 2,
    "network.embedding": 3,
    "network.layer_norm": True,
    "network.memory_size": 8,
    "network.s5_layers": 2,
    "network.s5_blocks": 1,
    "network.s5_norm": "post",
    "network.head": [3],
    "network.precision": "bfloat16",
}
BASE = {"network.shared_trunk": False, "ppo.learning_rate": 0.05}
TESTED_ELSEWHERE = {"curriculum", "learner", "view", "levels", "init", "env.name", "devices"}
TESTED_ELSEWHERE |= {
    "evaluate_every",
    "checkpoint_every",
    "keep_checkpoints",
    "snapshot_every",
    "archive_every",
    "network.architecture",
    *LAYERS,
}
TESTED_ELSEWHERE |= {key for key in Config.dotted_keys() if key.startswith("pairing.")}


@pytest.fixture(scope="module")
def unchanged():
    return toy.train(settings=BASE).logs


def real_numbers(changes):
    """The runner's `ppo.*` and `reward.*` settings that can be traced."""
    runner = make_plan("quick", toy.SETTINGS | BASE | changes).runner(1)
    return {
        group: {name: value for name, value in getattr(runner, group) if type(value) is float}
        for group in ("ppo", "reward")
    }


@jax.jit
def fitted(numbers):
    """One program serves all values of these, where `train` would compile one for each."""
    runner = make_plan("quick", toy.SETTINGS | BASE).runner(toy.SETTINGS["steps"])
    groups = {name: getattr(runner, name).model_copy(update=own) for name, own in numbers.items()}
    return ok.fit(replace(runner, **groups), runner.init(KEY), 4)[1]


@pytest.mark.parametrize("key", sorted(set(Config.dotted_keys()) - TESTED_ELSEWHERE))
def test_every_setting_changes_the_run(key, unchanged):
    usual = real_numbers({})
    if key in dotted(usual):
        assert same(fitted(usual), fitted(usual))
        assert not same(fitted(real_numbers({key: CHANGES[key]})), fitted(usual))
    else:
        assert not toy.train(settings=BASE | {key: CHANGES[key]}).logs.equals(unchanged)


@cache
def computation(key=None):
    base = {"network.encoder": "softmoe", "network.filters": [2], "network.memory": "s5"}
    base |= {"network.s5_layers": 1}
    runner = make_plan("maze", base | ({key: LAYERS[key]} if key else {})).runner(1)
    network, seen = runner.player.network, observation_shape(runner.env, runner.player.view)

    def start(key):  # A fresh network's weights, and the pass through it that makes them.
        return initial_params(key, network, seen)

    traced = jax.make_jaxpr(start)(KEY)
    return str(traced), [np.asarray(constant).tobytes() for constant in traced.consts]


@pytest.mark.parametrize("key", LAYERS)
def test_every_setting_of_the_layers_changes_the_network(key):
    assert computation(key) != computation()


def test_the_same_layers_give_the_same_network():
    assert computation.__wrapped__() == computation()


def test_the_memory_has_the_size_asked_for():
    runner = make_plan("quick", {"network.memory": "gru", "network.memory_size": 5}).runner(1)
    params = jax.eval_shape(runner.init, jax.random.key(0)).student.player.params
    assert params["actor_head"]["kernel"].shape == (5, 6)


def test_the_same_settings_give_the_same_run(unchanged):
    assert toy.train(settings=BASE).logs.equals(unchanged)


def test_the_kitchens_settings_reach_its_levels():
    def draw(**options):
        env = make_plan("quick", TINY | dotted({"env": options})).runner(1).env
        return env.random_level(jax.random.key(0))

    assert draw(height=5, width=7).size == (5, 7)
    assert not same(draw(generator="rooms"), draw(generator="paper"))


@pytest.mark.parametrize("preset", PRESETS)
def test_every_setting_is_documented(preset):
    page = (ROOT / "docs" / "settings.md").read_text()
    keys = [*Config.dotted_keys(), *dotted({"env": make_plan(preset, {}).config.env.model_dump()})]
    for name, group in known_groups().items():
        keys += group.dotted_keys(f"{name}.") if is_built_in(group) else []
    assert [key for key in keys if f"| `{key}` |" not in page] == []


def test_quick_stays_within_four_million_steps_and_no_preset_trains_on_given_levels():
    config = make_plan("quick", {}).config
    assert config.steps <= 4_000_000 and config.steps % (config.envs * 400) == 0
    assert all(make_plan(name, {}).given_levels is None for name in PRESETS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"preset": "quik"}, "Unknown preset 'quik'. Did you mean 'quick'"),
        ({"curriculum": "drr"}, "Unknown curriculum 'drr'. Did you mean 'dr'"),
        ({"partner": "scriptd"}, "Did you mean 'scripted'"),
        ({"levels": "crampd_room"}, "Did you mean 'cramped_room'"),
        ({"levels": []}, "No levels were given"),
        ({"levels": "WWW\nW W"}, "Row 2, column 2"),
        ({"init": "gone/policy.safetensors"}, "no such policy file"),
        ({"seed": 1, "seeds": 2}, "either seed or seeds"),
        ({"steps": 0}, "steps cannot be 0"),
        ({"settings": {"ppo.epoch": 2}}, "Unknown setting 'ppo.epoch'. Did you mean 'ppo.epochs'"),
        ({"settings": {"learning_rate": 1}}, "Did you mean 'ppo.learning_rate'"),
        ({"settings": {"env.genrator": "rooms"}}, "Did you mean 'env.generator'"),
        ({"settings": {"env.generator": "room"}}, "Did you mean 'rooms'"),
        ({"settings": {"view": "rout"}}, "Did you mean 'route'"),
        ({"settings": {"ppo": 3}}, "ppo is a group of settings"),
        ({"settings": {"ppo.discount": 2}}, "ppo.discount cannot be 2"),
        ({"settings": {"ppo.clip": float("nan")}}, "ppo.clip cannot be nan"),
        (
            {"settings": {"envs": 100, "ppo.minibatches": 8}},
            r"envs \(100\) must be divisible .*104",
        ),
        ({"settings": {"rollout_steps": 128}}, r"divisible by rollout_steps \(128\)"),
        ({"settings": {"network.critic": "mappo"}}, "network.shared_trunk=false"),
        ({"settings": {"env.height": 40}}, "sides of 4 to 32"),
        (
            {"settings": {"view": "grid", "env.width": 5}, "levels": "counter_circuit"},
            "counter_circuit is too large for the policy's view",
        ),
    ],
)
def test_a_mistake_is_named_before_anything_compiles_or_is_written(
    arguments, message, tmp_path, monkeypatch
):
    monkeypatch.setattr(ok.Runner, "init", lambda *_: pytest.fail("Training began."))
    with pytest.raises(ok.KitError, match=message):
        ok.train(**arguments, out=tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_file_builds_on_a_preset_and_finds_levels_beside_itself(tmp_path):
    room = kitchen.load_level("rooms-1")
    (tmp_path / "mine.txt").write_text(room.to_text())
    text = '\ufeffpreset = "Local"\r\nlevels = ["mine.txt"]\r\n\r\n  [PPO]\r\n  Epochs = 5\r\n'
    (tmp_path / "run.toml").write_bytes(text.encode())
    config = make_plan(tmp_path / "run.toml", {"seed": 3}).config
    assert (config.view, config.ppo.epochs, config.seed) == ("local", 5, 3)
    assert config.levels == (room.to_text(),)


@pytest.mark.parametrize(
    ("text", "message"),
    [("seed = 1\nview = route", "not valid TOML: .*line 2"), ("", "no settings")],
)
def test_a_broken_file_is_named(text, message, tmp_path):
    (tmp_path / "run.toml").write_text(text)
    with pytest.raises(ok.KitError, match=rf"run\.toml: .*{message}"):
        ok.train(tmp_path / "run.toml")


def test_a_name_stays_a_name_beside_a_folder_of_that_name(tmp_path):
    (tmp_path / "scripted").mkdir()
    (tmp_path / "run.toml").write_text('partner = "scripted"')
    assert make_plan(tmp_path / "run.toml", {}).config.partner == "scripted"


def test_a_preset_that_asks_for_another_view_than_its_start_has_is_refused(tiny_run):
    with pytest.raises(ok.KitError, match="has view='route', so not 'local'"):
        make_plan("local", {"init": tiny_run.policy})


def test_a_longer_repeat_of_a_run_is_not_tied_to_its_fades(tiny_run):
    assert make_plan(tiny_run.folder / "config.json", {"steps": 9999}).config.anneal_steps is None


def test_a_local_policy_of_other_layers_than_the_presets_can_be_trained_on():
    stored = ROOT / "tests/stored/format-1/local.safetensors"
    assert (
        make_plan("local", {"init": stored}).config.network == ok.load_policy(stored).card.network
    )
