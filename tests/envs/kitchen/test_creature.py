"""The creature of habit, which `pairing.habits` mixes into the designed partners."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ENV, KEY, level, train

import ocued_kit as ok
from ocued_kit.envs.kitchen import codes
from ocued_kit.envs.kitchen.creature import CHANCES, Creature
from ocued_kit.learning.partners import DesignedPartner, PairingSettings

ROOM = level("WWPWW", "O1 2O", "W   W", "WBWXW").padded(6, 9)
SPLIT = level("WWWPW", "O1W2W", "W W W", "WBWXW").padded(6, 9)
CORRIDOR = level("WWWWWWW", "P1   2O", "WBW WXW", "WWWWWWW").padded(6, 9)
PLAIN = dict.fromkeys(CHANCES, False) | {"heeds": True, "puts_down": True, "fidgets": 0.3}
PLAIN |= {"plate_first": 5.0, "plate_at": 3, "patience": 1.0}


@cache
def playing():
    creature = Creature()

    def game(kitchen, habits, acts):
        table = creature.prepare(kitchen)

        def one(habits, key, memory, seat, state):
            return creature.act(habits, key, memory, creature.observe(table, state, seat))

        def step(carry, key):
            (state, memory), keys = carry, jax.random.split(key)
            both = jax.vmap(one, (0, 0, 0, 0, None))
            memory, actions = both(habits, keys, memory, jnp.arange(2), state)
            after, outcome = ENV.step(key, state, jnp.where(acts, actions, codes.STAY))
            return (after, memory), (after, outcome.reward, ENV.work(state, after))

        start = ENV.reset(KEY, kitchen), creature.blank_memory(2)
        return jax.lax.scan(step, start, jax.random.split(KEY, 399))[1]

    return jax.jit(game)


def play(kitchen, first=None, second=None, acts=(True, True)):
    """The states, the return, and each chef's work, for two creatures with these habits."""
    drawn = jax.vmap(Creature().draw)(jax.random.split(KEY))
    chosen = [PLAIN | (own or {}) for own in (first, second)]
    habits = drawn | {name: jnp.array([own[name] for own in chosen]) for name in PLAIN}
    habits["likes"] = jnp.tile(jnp.linspace(0, 0.1, 60), (2, 1))
    states, rewards, work = jax.device_get(playing()(kitchen, habits, jnp.array(acts)))
    return states, rewards.sum(), {name: did.sum(0).tolist() for name, did in work.items()}


def test_each_habit_is_as_common_as_stated():
    habits = jax.jit(jax.vmap(Creature().draw))(jax.random.split(KEY, 10_000))
    stated = CHANCES | {"skips_plates": CHANCES["skips_plates"] * (1 - CHANCES["skips_onions"])}
    assert {name: habits[name].mean() for name in CHANCES} == pytest.approx(stated, abs=0.015)
    assert not (habits["skips_onions"] & habits["skips_plates"]).any()


@pytest.mark.parametrize("kitchen", [ROOM, SPLIT])
def test_two_of_them_cook_in_one_room_and_over_a_counter(kitchen):
    assert play(kitchen)[1] >= 140


def test_each_leaves_to_the_other_the_job_that_it_skips():
    _, earned, work = play(ROOM, {"skips_onions": True}, {"skips_plates": True})
    assert earned >= 100 and work["onions"][0] == work["plates"][1] == 0


def test_it_does_not_skip_a_job_that_nobody_else_can_do():
    assert play(SPLIT, {"skips_onions": True}, {"skips_plates": True})[1] == play(SPLIT)[1]


def test_a_picky_one_passes_things_over_one_counter_only():
    def counters(picky):
        states = play(SPLIT, {"picky": picky, "heeds": False})[0]
        return states.items[:, :, 2].any(0).sum()

    assert counters(True) == 1 < counters(False)


def test_one_who_leaves_soup_serves_none():
    _, earned, work = play(ROOM, {"leaves_soup": True})
    assert work["plates"][0] > 0 and work["deliveries"][0] == 0 and earned > 0


def test_a_patient_one_pushes_for_ever_and_an_impatient_one_moves_off():
    def cells_in_the_end(patience):
        states = play(CORRIDOR, {"patience": patience, "fidgets": 0.0}, acts=(True, False))[0]
        return len(np.unique(states.position[100:, 0], axis=0))

    assert cells_in_the_end(1000.0) == 1 < cells_in_the_end(1.0)


def test_the_setting_is_the_share_of_partners_who_are_scripts():
    twin = ok.load_policy("chef-dr").player
    settings = PairingSettings(habits=0.3, blind_spots=1, selfish=1)
    traits = DesignedPartner.of(twin, settings, ENV).draw_many(KEY, 10_000)
    scripted = traits["scripted"] > 0
    assert scripted.mean() == pytest.approx(0.3, abs=0.015)
    assert not traits["selfish"][scripted].any() and traits["selfish"][~scripted].all()


def test_a_beginner_is_paid_for_the_soups_of_a_script():
    settings = {"partner": "partner-design", "pairing.noise": 0, "pairing.habits": 1}
    settings |= {"env.time_limit": 100, "rollout_steps": 100, "steps": 1600, "envs": 16}
    run = train(settings=settings | {"env.generator": "rooms"})
    assert run.logs["train_return"].iloc[0] > 4  # Beside its own twin, it earns nothing.
