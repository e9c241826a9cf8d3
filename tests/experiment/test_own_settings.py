"""Groups of settings that a user's code declares, and `--import`."""

import json
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass, field

import pytest
import toy
from helpers import ROOT, STORED, TINY
from pydantic import Field, field_validator

import ocued_kit as ok
from ocued_kit import cli
from ocued_kit.experiment.plan import make_plan
from ocued_kit.experiment.sweep import expand
from ocued_kit.runners import DomainRandomisation, SFLSettings

MINE, RUN = STORED / "format-6/mine.py", STORED / "format-6/run"
ALL = {"curriculum": "tagged", "plr.score": "power", "network.architecture": "sharp"}


@pytest.fixture(autouse=True)
def mine(own_names):
    ok.import_code(MINE)


def test_each_group_reaches_its_code_and_the_runs_files(tmp_path):
    own = {"tag.number": 4, "tag.text": "Keep Me", "power.exponent": 3, "sharp.factor": 0.5}
    run = toy.train(tmp_path, ALL | own)
    assert set(run.logs["tag"]) == {4} and set(run.logs["buffer_score"]) == {8}
    stored = json.loads((tmp_path / "config.json").read_text())["config"]
    assert stored["tag"] == {"number": 4, "Text": "Keep Me"} and "accel" not in stored
    assert ok.load_run(tmp_path).config == run.config and run.config.accel is None
    assert ok.load_policy(tmp_path).player.network.sharp.factor == 0.5
    with pytest.raises(ok.KitError, match=r"another run, with power.exponent=3.0, not 2.0"):
        toy.train(tmp_path, ALL | own | {"power.exponent": 2})


def test_a_file_sets_and_sweeps_them_and_a_fields_default_holds(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        'network.architecture = "sharp"\n[curricula.tagged]\ntag.number = 3\n'
        '[sweep]\ncurriculum = ["dr", "tagged"]'
    )
    plain, tagged = (group.plan.config for group in expand(path)[0])
    assert (plain.tag, tagged.tag.number, tagged.sharp.factor) == (None, 3, 2.0)
    groups, _ = expand(path, sweep={"sharp.factor": [1, 4]}, curriculum="dr")
    assert {g.name: g.plan.card.sharp.factor for g in groups} == {
        "sharp.factor=1": 1,
        "sharp.factor=4": 4,
    }


def test_a_stored_runs_groups_lapse_when_other_code_is_chosen():
    def repeated(changes):
        config = make_plan(RUN / "config.json", changes).config
        return sorted(config.groups)

    assert repeated({}) == ["plr", "power", "sharp", "tag"]
    assert repeated({"plr.score": "return"}) == ["plr", "sharp", "tag"]
    assert repeated({"network.architecture": "actor-critic"}) == ["plr", "power", "tag"]
    assert make_plan(RUN / "config.json", {"curriculum": "dr"}).config.sharp.factor == 5


def test_a_networks_group_comes_with_the_policy_to_start_from():
    assert make_plan("quick", {"init": RUN}).card.sharp.factor == 5
    with pytest.raises(ok.KitError, match=r"has sharp.factor=5.0, so not 1"):
        make_plan("quick", {"init": RUN, "sharp.factor": 1})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (ALL | {"tag.number": -1}, "tag.number cannot be -1"),
        (ALL | {"tag.numbr": 1}, "Did you mean 'tag.number'"),
        (ALL | {"tag": 1}, "tag is a group of settings"),
        (ALL | {"power.exponent": True}, "not true or false"),
        (ALL | {"tag.number": 10**6}, r"settings gave tag.number; the preset quick gave envs\)"),
        ({"tag.number": 1}, "do nothing under dr. They are for tagged"),
        ({"curriculum": "plr", "power.exponent": 1}, "with this score. They are for power"),
        ({"sharp.factor": 1}, "with this network. They are for sharp"),
        ({"other.factor": 1}, "Unknown setting 'other.factor'"),
    ],
)
def test_a_wrong_value_is_refused(settings, message):
    with pytest.raises(ok.KitError, match=message):
        make_plan("quick", settings)


class Sizes(ok.Settings):
    sizes: tuple[int, ...] = ()


class Listed(ok.Settings):
    sizes: list[int] = Field(default_factory=list)


class Even(ok.Settings):
    number: int = 0

    @field_validator("number")
    @classmethod
    def _is_even(cls, number):
        if number % 2:
            raise ValueError("It must be even.")
        return number


def test_a_groups_own_check_is_traced_too():
    @ok.register_score("even")
    def score(trial, even: Even):
        return trial.mean_return

    with pytest.raises(ok.KitError, match=r"^even.number: It must be even. \(.* even.number\)"):
        make_plan("quick", {"curriculum": "plr", "plr.score": "even", "even.number": 1})


@pytest.mark.parametrize(
    ("name", "kind", "is_dataclass", "message"),
    [
        ("own", Sizes, False, "Own needs @dataclass"),
        ("own", Listed, True, "own.sizes must be hashable"),
        ("sharp", Sizes, True, "Two groups of settings are named sharp"),
        *[(name, Sizes, True, "a free name") for name in ("view", "copy", "sweep", "Own")],
    ],
)
def test_a_group_that_cannot_work_is_refused(name, kind, is_dataclass, message):
    own = type("Own", (DomainRandomisation,), {"__annotations__": {name: kind}})
    own = dataclass(frozen=True, eq=False, kw_only=True)(own) if is_dataclass else own
    ok.register_curriculum("own")(own)
    with pytest.raises(ok.KitError, match=message):
        make_plan("quick", {"curriculum": "own", "network.architecture": "sharp"})


def test_an_edit_to_an_imported_file_changes_the_hash_of_what_was_edited(tmp_path):
    def hashes(old="", new=""):
        (tmp_path / "random.py").write_text(MINE.read_text().replace(old, new))
        ok.import_code(tmp_path / "random.py")
        return make_plan("quick", ALL).hashes()

    before = make_plan("quick", ALL).hashes()
    assert hashes() == before and len(before) == 3
    method = "exponent: float = 1.0\n    def twice(self): return 2"
    for edit in [("2**power", "3**power"), ("exponent: float = 1.0", method)]:
        assert [key for key, new in hashes(*edit).items() if new != before[key]] == ["score code"]


def test_a_run_opens_after_its_settings_were_redefined():
    ok.register_score("power")(lambda trial: trial.mean_return)
    assert ok.load_run(RUN).config.power.exponent == 3


def test_a_file_may_postpone_annotations_and_import_its_neighbours(tmp_path):
    (tmp_path / "my_neighbour.py").write_text("NUMBER = 9")
    head = "from __future__ import annotations\r\nfrom my_neighbour import NUMBER\r\n"
    text = "\ufeff" + head + MINE.read_text().replace("Field(0,", "Field(NUMBER,")
    (tmp_path / "my file.py").write_text(text + "if __name__ == '__main__': 1 / 0", "utf-8")
    ok.import_code(tmp_path / "my file.py")
    config = make_plan("quick", ALL).config
    assert (config.tag.number, config.power.exponent, config.sharp.factor) == (9, 1, 2)


COMMANDS = ["train quick --out o", "evaluate chef", "cross-play chef", "compare chef", "figures"]
COMMANDS += ["population --out o", "reproduce laptop --out o"]


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        *[(command, None, "bad.py: There is no Python file") for command in COMMANDS],
        (COMMANDS[0], "x = 1\ndef f(:\n", "bad.py, line 2: SyntaxError"),
        (COMMANDS[0], "def f():\n    1 / 0\nf()", "bad.py, line 2: ZeroDivisionError"),
        (COMMANDS[0], "\nimport json\njson.loads('x')", "bad.py, line 3: JSONDecodeError"),
        (COMMANDS[0], "import sys\nsys.exit(0)", "bad.py, line 2: SystemExit"),
        (COMMANDS[0], "import ocued_kit\nocued_kit.register_score('return')(len)", "line 2: .*in"),
    ],
)
def test_a_file_that_cannot_be_imported_is_named(command, text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if text:
        (tmp_path / "bad.py").write_text(text)
    arguments = [*command.split(), "--import", str(MINE), "--import", "bad.py"]
    with pytest.raises(ok.KitError, match=f"^--import .*{message}"):
        cli.app(arguments)


def test_the_commands_in_the_docs_work_and_a_file_in_the_run_is_not_imported(tmp_path):
    page = (ROOT / "docs/extending.md").read_text()
    (tmp_path / "picky.py").write_text(re.search(r"# picky.py.*?(?=```)", page, re.DOTALL)[0])
    train, compare = (shlex.split(line)[1:] for line in re.findall("^ocued .*picky.*", page, re.M))
    train = [word.replace("=1,4", "=4") for word in train]  # Each value compiles anew.
    small = [f"--set={key}={value}" for key, value in TINY.items()]
    subprocess.run([sys.executable, "-m", "ocued_kit", *train, *small], cwd=tmp_path, check=True)

    folder = tmp_path / "runs/picky/picky.draws=4"
    (tmp_path / "picky.py").rename(folder / "picky.py")
    run = ok.load_run(folder)
    assert run.config.picky.draws == 4 and set(run.logs["drawn"]) == {4 * TINY["envs"]}
    with pytest.raises(ok.KitError, match=r"Unknown curriculum 'picky'.*--import"):
        ok.train(folder / "config.json", folder)
    paths = {"picky.py": str(folder / "picky.py"), "runs/picky": str(folder.parent)}
    cli.app([*(paths.get(word, word) for word in compare), "--episodes=1"], standalone_mode=False)
    assert ok.train(folder / "config.json", folder, progress=False).finished


def test_a_subclass_with_its_own_init_gets_its_settings():
    @ok.register_curriculum("own")
    class Own(ok.runners.PLR):
        def __init__(self, **keywords):
            super().__init__(**keywords)

    assert make_plan("quick", {"curriculum": "own", "plr.min_fill": 1}).runner(1).plr.min_fill == 1


def test_a_groups_defaults_may_come_from_a_factory():
    @ok.register_curriculum("own")
    @dataclass(frozen=True, eq=False, kw_only=True)
    class Own(ok.runners.SFL):
        sfl: SFLSettings = field(default_factory=lambda: SFLSettings(keep=7))

    assert make_plan("quick", {"curriculum": "own"}).config.sfl.keep == 7
