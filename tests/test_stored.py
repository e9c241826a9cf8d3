"""What a release stored must keep opening. Add samples for a new format; never edit these."""

import json
import shutil

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import KEY, STORED, act, begin

import ocued_kit as ok
from ocued_kit.envs import kitchen, maze
from ocued_kit.learning.rollout import look, prepare, self_play

FORMAT_1 = STORED / "format-1"


def outputs(policy):
    """Log-probabilities and values at one busy moment, which tie the view's layout down too."""
    state = act(begin(kitchen.load_level("cramped_room")), "<!>^!<!^!>v", "^>>!v")[0]
    if policy.card.env.name == "maze":
        state = policy.env.reset(KEY, maze.load_level("SixteenRooms"))
    state = jax.tree.map(lambda leaf: leaf[None], state)
    seats = self_play(policy.env, policy.player, 1, learns=True)
    sight = look(seats[0], prepare(state.level, seats)[0], state, np.ones(1, bool))
    sights = jax.tree.map(lambda leaf: leaf[None], sight)
    _, log_probs, value = policy.player.replay(
        policy.player.blank_memory(sight.first.shape), sights
    )
    return np.append(log_probs, value).tolist()


@pytest.mark.parametrize(
    "name", ["run", "grid.safetensors", "local.safetensors", "maze.safetensors"]
)
def test_a_stored_policy_decides_as_it_did(name):
    expected = json.loads((FORMAT_1 / "outputs.json").read_text())[name]
    assert outputs(ok.load_policy(FORMAT_1 / name)) == pytest.approx(expected, abs=1e-4)


def test_a_stored_run_opens_whole_and_can_be_extended(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    stored = ok.load_run(folder)
    assert stored.finished and stored.logs["steps_learned"].tolist() == [80, 160]
    assert kitchen.Level.from_text(stored.config.levels[0]).chefs.tolist() == [[1, 3], [1, 1]]
    longer = ok.train(folder / "config.json", folder, steps=240, progress=False)
    pd.testing.assert_frame_equal(longer.logs.head(2), stored.logs)
    assert longer.policy.card.steps == 240
