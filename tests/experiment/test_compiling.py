"""A run reuses an earlier one's program wherever that is right, and nowhere else."""

import jax
import jax.numpy as jnp
import ladder
import pandas as pd
import pytest
import toy
from helpers import COMPILED, train

import ocued_kit as ok
from ocued_kit import compiler
from ocued_kit.experiment import compiling, engine
from ocued_kit.experiment.plan import make_plan
from ocued_kit.runners import PLR, DomainRandomisation, Round, reported

NUMBERS = {"seed": 1, "steps": 6 * ladder.ROUND, "ppo.learning_rate": 0.02, "ppo.entropy": 0.3}
NUMBERS |= {"reward.scale": 2.0, "plr.temperature": 0.1}


def test_another_kitchen_and_another_partners_weights_compile_nothing(tiny_run):
    first, other = train(levels="rooms-0", partner=tiny_run), train(seed=1)
    COMPILED.clear()
    second = train(levels="rooms-1", partner=other)
    assert not COMPILED and first.snapshots["level"][0] != second.snapshots["level"][0]


def test_a_shared_program_gives_what_one_with_the_numbers_compiled_in_gives(monkeypatch):
    ladder.train("plr")
    shared = ladder.train("plr", NUMBERS)
    monkeypatch.setattr(compiling, "VARIED", ())
    monkeypatch.setattr(ok.experiment.plan.Plan, "program_key", property(lambda plan: plan))
    pd.testing.assert_frame_equal(ladder.train("plr", NUMBERS).logs, shared.logs, atol=1e-4)


def test_a_subclass_that_changes_nothing_has_its_parents_logs_exactly(own_names):
    ok.register_curriculum("same")(type("Same", (PLR,), {}))
    assert ladder.train("same").logs.equals(ladder.train("plr").logs)


def test_a_users_code_sees_what_has_changed_and_may_branch_on_a_setting(own_names):
    shown = iter([1.0, 2.0])

    @ok.register_curriculum("changing")
    class Changing(DomainRandomisation):
        @reported
        def update(self, state):
            levels = self.new_levels(state.key)
            student, rollout, _ = self.play_and_learn(state.key, state.student, levels)
            own = {"shown": jnp.array(next(shown)) if self.ppo.entropy > 0 else 0}
            return state.replace(student=student), Round(rollout, own)

    assert [toy.train(curriculum="changing").logs["shown"][0] for _ in range(2)] == [1, 2]


@pytest.mark.parametrize(
    ("preset", "steps", "quick"),
    [("quick", 10**6, True), ("quick", 10**8, False), ("paper", 1, False), ("maze", 1, False)],
)
def test_only_a_short_run_without_convolutions_or_memory_is_compiled_quickly(
    preset, steps, quick, monkeypatch
):
    monkeypatch.setattr(engine, "program", lambda *_, **options: options["quick"])
    assert engine.trace_play(make_plan(preset, {}).runner(steps), [None], None, None) == quick


def test_a_version_of_jax_that_lacks_the_quick_options_is_not_given_them(optimised, monkeypatch):
    monkeypatch.setattr(compiler, "QUICK", {"xla_no_such_option": 1})
    monkeypatch.setattr(jax, "__version__", "0.12.2")
    double = compiler.quick_jit(lambda x: 2 * x)
    assert double(2) == 4
    monkeypatch.setattr(jax, "__version__", "0.10.1")
    with pytest.raises(Exception, match="xla_no_such_option"):
        double(2)
