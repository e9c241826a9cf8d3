"""Which layer's value holds, and whom a refusal names."""

from dataclasses import dataclass, field

import pytest
from helpers import STORED

import ocued_kit as ok
from ocued_kit import cli
from ocued_kit.envs import kitchen
from ocued_kit.experiment.plan import make_plan

LOCAL = STORED / "format-1/local.safetensors"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda text: (tmp_path / "a.toml").write_text(text) and "a.toml"


@pytest.mark.parametrize(
    ("text", "flags", "sources"),
    [
        ("ppo.discount = 2", "", "a.toml gave ppo.discount"),
        ("ppo.discount = 0.5", "--set ppo.discount=2", "--set gave ppo.discount"),
        ("seed = 1", "--set ppo.epoch=2", "--set gave ppo.epoch"),
        ("seed = 1", "--set ppo={epochs=0}", "--set gave ppo.epochs"),
        ("steps = 5", "--set steps=9 --steps 0", "--steps gave steps"),
        ("seed = 1", "--set anneal_steps=0", "--set gave anneal_steps"),
        ("seed = 1", "--level nowhere --steps 9", "--level gave levels"),
        ("seed = 1", "--partner nobody", "--partner gave partner"),
        ("seed = 1", "--init gone/run", "--init gave init"),
        ("seed = 1", "--curriculum nothing", "--curriculum gave curriculum"),
        ("env.height = 40", "--curriculum plr --set plr.staleness=0.1", "a.toml gave env.height"),
        ('env.name = "no such"\nenv.height = 5', "", "a.toml gave env.name"),
        ("seed = 1", "--set wrappers.none=1 --set view=local", "--set gave wrappers.none"),
        ("seed = 1", "--curriculum plr --set plr.score=none", "--set gave plr.score"),
        ("original.lr = 1", "", "a.toml gave original.lr"),
        ('init = "walker"', "", "a.toml gave init; the preset quick gave env.name"),
        (
            "wrappers.image_turn = 1",
            "",
            "a.toml gave wrappers.image_turn; the preset quick gave view",
        ),
        (
            'env.name = "toy"\nview = "toy-states"',
            "--curriculum accel",
            "--curriculum gave curriculum",
        ),
        ("[sweep]\nseed = [1, -1]", "", "a.toml gave seed"),
        ("[curricula.prl]\nsteps = 1", "", "a.toml gave curricula.prl.steps"),
        ("[curricula.prl]\nsteps = 1", "--steps 9", "a.toml gave curricula.prl.steps"),
        ("wrappers.reward_delay = -1", "--steps 9", "a.toml gave wrappers.reward_delay"),
        ('network.architecture = "mat"', "--partner stay", "--partner gave partner"),
        ("plr.staleness = 0.1", "--steps 9", "a.toml gave plr.staleness"),
        (
            "ppo.minibatches = 8",
            "--sweep envs=8,9",
            "a.toml gave ppo.minibatches; --sweep gave envs",
        ),
        (
            'preset = "specialist"',
            "--set envs=9",
            "--set gave envs; the preset specialist gave ppo.minibatches",
        ),
        (
            "[curricula.sfl]\nsfl.keep = 50",
            "--curriculum sfl --set sfl.candidates=9",
            "a.toml gave curricula.sfl.sfl.keep; --set gave sfl.candidates",
        ),
        (
            'curriculum = "paired"',
            "--level rooms-0",
            "a.toml gave curriculum; --level gave levels",
        ),
    ],
)
def test_a_refusal_says_which_file_or_flag_gave_each_value(text, flags, sources, file):
    with pytest.raises(ok.KitError) as refusal:
        cli.app(["train", file(text), "--out", "run", *flags.split()])
    assert str(refusal.value).endswith(f" ({sources})")


@pytest.mark.parametrize(
    ("arguments", "source"),
    [
        ({"steps": 0}, "the argument steps gave steps"),
        ({"settings": {"steps": 0}}, "the argument settings gave steps"),
        ({"sweep": {"steps": [0]}}, "the argument sweep gave steps"),
        ({"sweep": {"steps": 0}}, "the argument sweep gave 0"),
        ({"sweep": {"steps": [1]}, "steps": 1}, "by the argument steps and the argument sweep"),
    ],
)
def test_in_python_it_names_the_argument(arguments, source):
    with pytest.raises(ok.KitError, match=source):
        ok.train(**arguments)


def test_a_flag_of_the_originals_is_traced_to_its_file(tmp_path):
    (tmp_path / "a.json").write_text('{"args": {"adam_eps": [1], "lr": [0.1]}}')
    with pytest.raises(ok.KitError, match=r"a\.json gave original\.adam_eps\)$"):
        ok.train(tmp_path / "a.json")


def test_only_the_usual_view_gives_way_to_the_policy_to_start_from(file):
    assert not make_plan(file("seed = 1"), {"init": LOCAL}).notes
    assert make_plan(file("seed = 1"), {"init": LOCAL}).config.view == "local"
    with pytest.raises(ok.KitError, match=r"so not 'route'. \(a.toml gave view\)"):
        make_plan(file('view = "route"'), {"init": LOCAL})
    with pytest.raises(ok.KitError, match=r"so not 'grid'. \(a.toml gave view\)"):
        make_plan(file('view = "grid"'), {"init": LOCAL})
    with pytest.raises(ok.KitError, match="so not 'route'"):
        make_plan("quick", {"init": LOCAL, "view": "route"})


def test_a_stored_runs_network_gives_way_to_the_policy_to_start_from_with_a_note():
    plan = make_plan(STORED / "format-5/paired/config.json", {"init": LOCAL})
    assert plan.config.network == ok.load_policy(LOCAL).card.network
    assert "has view='local', so not 'route'" in plan.notes[0]


def test_no_levels_in_a_file_means_generated_ones(file):
    assert make_plan(file("levels = []"), {}).given_levels is None


@pytest.mark.parametrize("parent", ["accel", "robust-plr", "minimax", "sfl"])
def test_a_subclass_has_its_parents_settings_and_then_its_own(parent, file, own_names):
    child = ok.register_curriculum("child")(type("Child", (ok.CURRICULA[parent],), {}))
    ok.register_curriculum("Grandchild")(type("Grandchild", (child,), {}))

    def settings(source, name):
        return make_plan(source, {"curriculum": name}).config.model_dump(exclude={"curriculum"})

    for preset in ("quick", "maze"):
        assert (
            settings(preset, "child") == settings(preset, "grandchild") == settings(preset, parent)
        )
    own = file("[curricula.grandchild]\nsteps = 7\n[curricula.child]\nsteps = 5\nseed = 3")
    assert settings(own, "grandchild") == settings("quick", parent) | {"steps": 7, "seed": 3}


@pytest.mark.parametrize(
    "line", ["steps=500.000", "env.time_limit=1.000", "network.hidden=[1.000]"]
)
def test_a_point_between_thousands_is_not_read_as_a_small_whole_number(line, file):
    for arguments in ([file(line)], ["quick", "--set", line]):
        with pytest.raises(ok.KitError, match="no point in it"):
            cli.app(["train", *arguments, "--out", "run"])
    config = make_plan(file("steps = 5e5\nreward.scale = 1.000"), {}).config
    assert (config.steps, config.reward.scale) == (500_000, 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("steps = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("steps = " + "9" * 5000, "more than 100 digits"),
        ('init = "C:\\new"', "Windows path"),
    ],
    ids=["deep", "long", "path"],
)
def test_toml_that_cannot_be_read_is_refused_with_its_cause(line, cause, file):
    for arguments in ([file(line)], ["quick", "--set", line]):
        with pytest.raises(ok.KitError, match=cause):
            cli.app(["train", *arguments, "--out", "run"])


def test_a_subclasss_own_default_beats_the_presets_and_not_the_users(own_names):
    @ok.register_curriculum("stale")
    @dataclass(frozen=True, eq=False, kw_only=True)
    class Stale(ok.runners.ACCEL):
        plr: ok.runners.PLRSettings = field(default=ok.runners.PLRSettings(staleness=0.11))

    plr = make_plan("quick", {"curriculum": "stale"}).config.plr
    assert (plr.staleness, plr.buffer_size) == (0.11, 1024)
    assert make_plan("quick", {"curriculum": "stale", "plr.staleness": 1}).config.plr.staleness == 1


def test_a_subclass_of_an_environment_keeps_its_parents_settings_but_for_its_own(own_names):
    @ok.register_env("same")
    class Same(kitchen.Kitchen):
        pass

    @ok.register_env("divided")
    @dataclass(frozen=True)
    class Divided(Same):
        generator: str = "divided"

    def env(name):
        return make_plan("quick", {"env.name": name}).config.env.model_dump(exclude={"name"})

    assert env("same") == env("kitchen") and env("same")["generator"] == "rooms"
    assert env("divided") == env("kitchen") | {"generator": "divided"}
