import runpy
import sys
from copy import deepcopy
from dataclasses import make_dataclass

import optax
import pytest
from flax.core import FrozenDict

import ocued_kit as ok
from ocued_kit.source_hash import source_hash

CELL = '''
import dataclasses, flax.linen, functools, jax, numpy as np, optax, types, own_helpers as helpers
from ocued_kit.envs import kitchen

@dataclasses.dataclass
class Options:
    heat: int

def helper(x, scale={default}):
    return x + {body}

key = jax.random.key({unused})
LEVEL = kitchen.load_level("rooms-{level}")
OPTIONS = Options({instance})
TABLE = np.zeros(3000)
TABLE[1500] = {array}
HELPERS = [jax.jit(helper), functools.partial(max, {partial}), jax.random.key({key})]

VALUES = [types.SimpleNamespace(weight={namespace}), range({range})]
MEMO = {{}}
RATE = optax.linear_schedule({schedule}, 0, 9)

def cached(name):
    from own_helpers import shift
    MEMO[name] = VALUES, RATE, shift
    return MEMO[name]

def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return {decorator} * function(*arguments)
    return wrapper

@dataclasses.dataclass
class Mine:
    """{prose}"""
    size = {member}
    weights: list = dataclasses.field(default_factory=lambda: [{factory}])

    def __post_init__(self):
        self.start = {post_init}

    @functools.cached_property
    def table(self):
        return {cached}, cached('a')

    @logged
    def update(self, state):
        """{prose}"""
# {prose}
        for _ in range(2):
            state += helpers.scale({spacing}state)
        {indent}state *= 2
        return [LEVEL, OPTIONS, TABLE, state.key, lambda: HELPERS, np.ones]

class Network(flax.linen.Module):
    @property
    def width(self):
        return {flax_property}

    @flax.linen.compact
    def __call__(self, x):
        return {flax_call} * x
'''
USED = ["default", "body", "level", "instance", "array", "partial", "key", "member", "other_file"]
USED += ["decorator", "factory", "post_init", "cached", "flax_property", "flax_call"]
USED += ["namespace", "range", "schedule", "inner_import"]
USUAL = dict.fromkeys([*USED, "unused"], 1) | {"prose": "", "spacing": "", "indent": ""}


@pytest.fixture
def hash_with(tmp_path_factory, monkeypatch):
    def hashed(**changes):
        folder, values = tmp_path_factory.mktemp("code"), USUAL | changes
        helpers = "def scale(x): return {other_file} * x\ndef shift(x): return {inner_import} + x"
        (folder / "own_helpers.py").write_text(helpers.format(**values))
        (folder / "cell.py").write_text(CELL.format(**values))
        monkeypatch.syspath_prepend(folder)
        names = runpy.run_path(str(folder / "cell.py"))
        hashes = source_hash(names["Mine"]), source_hash(names["Network"])
        names["cached"]("b")
        assert source_hash(names["Mine"]) == hashes[0], "A table that the code fills is no edit."
        del sys.modules["own_helpers"]
        return hashes

    return hashed


@pytest.mark.parametrize("edit", [*({name: 2} for name in USED), {"indent": "    "}], ids=str)
def test_an_edit_to_anything_that_the_code_uses_changes_its_hash(edit, hash_with):
    assert hash_with(**edit) != hash_with()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([min, max, min], [min, max, max]),
        (((64, 64), (32,)), ((64,), (64, 32))),
        (FrozenDict(weight=0.1), FrozenDict(weight=0.2)),
        [optax.warmup_cosine_decay_schedule(0.0, peak, 10, 100) for peak in (0.1, 5.0)],
    ],
)
def test_values_that_differ_only_deep_inside_hash_differently(before, after):
    def hashed(value):
        return source_hash(lambda: value)

    assert hashed(before) != hashed(after) and hashed(before) == hashed(deepcopy(before))


def test_running_it_again_or_editing_words_layout_or_other_code_does_not(hash_with):
    assert hash_with() == hash_with() == hash_with(unused=2, prose="Words.", spacing="\n")


def test_the_hash_is_the_same_in_every_version_of_python(hash_with):
    """`.ci/installs` runs this on a second one."""
    assert hash_with() == ("ast-15b5f0ff9ee92779", "ast-50d3d9ad585c4ce3")


def test_a_file_that_is_edited_after_its_import_is_hashed_and_kept_as_it_ran(tmp_path, own_names):
    code = "import ocued_kit as ok\n@ok.register_score('late')\ndef late(t): return half(t)\n"
    code += "def half(t): return t / 2\n"
    file = tmp_path / "late.py"
    file.write_text(code)
    ok.import_code(file)
    file.write_text("# Three\n# new\n# lines.\n" + code)
    before, kept = ok.SCORES.source_hash("late"), ok.SCORES.files["late"]
    ok.import_code(file)
    assert before == ok.SCORES.source_hash("late") and list(kept.values()) == [code.encode()]


def test_code_that_was_typed_at_a_prompt_is_hashed_too():
    def hashed(number):
        names = {"__name__": "prompt"}
        exec(f"def score(trial): return {number} * trial", names)
        return source_hash(names["score"])

    assert hashed(1) == hashed(1) != hashed(2)


def test_a_curriculums_hash_covers_its_own_fields_and_not_those_of_the_kit():
    def hashed(kits_fields, default):
        base = make_dataclass("Runner", kits_fields)
        own = make_dataclass("Mine", [("size", int, default)], bases=(base,))
        base.__module__, own.__module__ = "ocued_kit.runners", "notebook"
        own.__init__.__module__ = "notebook"
        return source_hash(own)

    assert hashed(["envs"], 1) == hashed(["envs", "more"], 1) != hashed(["envs"], 2)
