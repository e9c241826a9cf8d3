from dataclasses import replace

import jax
import numpy as np
import pytest
from helpers import STORED, same

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.people import cloning, demonstrations, practice
from ocued_kit.people.games import RecordedGame

SMALL = {"view": "route", "network": {"hidden": [16], "memory": "none"}, "progress": False}
SMALL |= {"updates": 400}
# The person paces up and down. Each move is "back" in its own frame, and its partner stands still.
PACING = RecordedGame(
    "pacing",
    "mine",
    kitchen.load_level("WWPWW\nO   B\nWA AW\nWWXWW"),
    (kitchen.DOWN, kitchen.UP),
    np.array([[kitchen.UP, kitchen.STAY], [kitchen.DOWN, kitchen.STAY]] * 150),
    ("person", "stay"),
)
GAMES = ok.Games((PACING,))


@pytest.fixture(scope="module")
def pacer():
    return ok.clone(GAMES, **SMALL)


def test_a_clone_does_what_the_person_did_and_not_what_the_partner_did(pacer):
    assert ok.log_loss(pacer, GAMES) < 0.1 < 2 < ok.log_loss(pacer, GAMES, player="stay")
    assert ok.log_loss(ok.clone(GAMES, player="stay", **SMALL), GAMES, "stay") < 0.1


def test_a_clone_is_an_ordinary_policy_that_its_seed_decides(pacer, tmp_path):
    pacer.save(tmp_path / "clone.safetensors")
    loaded = ok.load_policy(tmp_path / "clone.safetensors")
    assert loaded.card == pacer.card and same(loaded.params, ok.clone(GAMES, **SMALL).params)
    assert not same(pacer.params, ok.clone(GAMES, seed=1, **SMALL).params)


def test_a_clone_says_what_it_has_seen_and_what_it_is_for(pacer):
    assert not pacer.card.saw_test_levels and not pacer.card.held_out
    card = ok.clone(ok.load_games("people")[:1], held_out=True, **SMALL | {"updates": 1}).card
    assert card.saw_test_levels and card.held_out


@pytest.mark.parametrize(
    ("labels", "arguments", "is_marked"),
    [
        ({"split": "Test"}, {}, True),
        ({"split": "test"}, {"held_out": False}, False),
        ({"players": ("person", "human-proxy")}, {}, False),
        ({"players": ("person", "human-proxy")}, {"player": "Human-Proxy"}, True),
        ({"players": ("held-out", "stay")}, {"player": "held-out", "held_out": False}, True),
    ],
)
def test_a_twin_of_the_proxy_is_held_out_too(labels, arguments, is_marked, capsys):
    games = ok.Games((PACING, replace(PACING, **labels)))
    assert ok.clone(games, **SMALL | {"updates": 1}, **arguments).card.held_out == is_marked
    assert ("No run will train" in capsys.readouterr().err) == is_marked


def test_the_log_loss_of_fixed_chances_is_as_worked_out_by_hand(pacer):
    params = jax.tree.map(np.zeros_like, pacer.params)
    params["actor_head"]["bias"] = np.log(np.float32([0.1, 0.25, 0.05, 0.05, 0.5, 0.05]))
    fixed, both = replace(pacer, params=params), replace(PACING, players=("person",) * 2)
    assert ok.log_loss(fixed, GAMES) == pytest.approx(np.log(4), abs=1e-5)
    assert ok.log_loss(fixed, ok.Games((both,))) == pytest.approx(np.log(8) / 2, abs=1e-5)


def test_a_mirrored_game_serves_the_same_soups_on_the_other_side():
    game = ok.load_games("people").select(kitchen="forced_coord").records[0]
    ours, theirs = game.mirrored().steps(), game.steps()
    assert ours["soups"].equals(theirs["soups"]) and ours["soups"].sum() > 5
    assert ours["column_0"].equals(4 - theirs["column_0"]) and ours["row_1"].equals(theirs["row_1"])


def test_each_lane_of_a_minibatch_goes_on_where_it_stopped(pacer):
    steps = demonstrations.end_to_end(pacer.player, [PACING], "person", (6, 9))
    batches = demonstrations.minibatches(
        steps._replace(action=np.arange(300)), 4, np.random.default_rng(0)
    )
    places = np.concatenate([next(batches).action for _ in range(12)])
    assert np.all(np.diff(places, axis=0) % 300 == 1) and len(set(places[0, :, 0])) == 4


def test_practice_brings_the_share_of_stay_to_that_of_the_games(pacer, optimised):
    slow = replace(PACING, actions=np.where(np.arange(300)[:, None] < 30, PACING.actions, 4))
    env = replace(pacer.env, generator="paper")  # It compiles far more quickly than `rooms`.
    model = ok.Policy(pacer.card.model_copy(update={"compact": False}), None).player
    params = jax.tree.map(np.zeros_like, pacer.params)  # It starts with even chances.
    params["critic_head"] = {"kernel": np.zeros((16, 1), "f"), "bias": np.zeros(1, "f")}
    model = model.replace(params=params)
    steps = demonstrations.end_to_end(model, [slow], "person", (6, 9))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(practice, "IMITATION_WEIGHT", 0.0)  # So that only the price can do it.
        rng = np.random.default_rng(0)
        after = practice.practise(env, model, [slow], "person", steps, 12, rng, False)
    assert jax.nn.softmax(after.params["actor_head"]["bias"])[kitchen.STAY] > 0.3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"games": STORED / "format-1/episode.safetensors"}, "player 'person'.*policy, scripted"),
        ({"view": "rout"}, "Did you mean 'route'"),
        ({"view": "ahead"}, "is for the maze"),
        ({"network": {"memroy": "gru"}}, "Did you mean 'memory'"),
        ({"network": "gru"}, "must be a dict"),
        ({"view": "grid", "network": {"architecture": "mat"}}, "mat"),
        ({"updates": 0}, "updates must be 1 or more"),
        ({"practice": 0.5}, "practice must be a whole number"),
        ({"games": ok.Games((PACING,) * (cloning.MAX_ACTIONS // 300 + 1))}, "limit is 500,000"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(arguments, cause):
    with pytest.raises(ok.KitError, match=cause):
        ok.clone(**{"games": GAMES} | arguments)
