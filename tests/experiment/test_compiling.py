"""A run reuses an earlier one's program wherever that is right, and nowhere else."""

import jax.numpy as jnp
import ladder
import pandas as pd
import toy
from helpers import COMPILED, train

import ocued_kit as ok
from ocued_kit.experiment import compiling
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
