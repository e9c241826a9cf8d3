import jax
import jax.numpy as jnp
import numpy as np
import pytest
import toy
from helpers import ENV, KEY, same, train

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.envs.contract import Observation
from ocued_kit.envs.stacks import stack
from ocued_kit.experiment.plan import make_plan
from ocued_kit.learning import rollout as playing
from ocued_kit.learning.partners import DesignedPartner, FrozenPopulation, PairingSettings
from ocued_kit.models.building import initial_params, observation_shape
from ocued_kit.models.network import ActorCritic
from ocued_kit.models.player import NetworkPlayer
from ocued_kit.models.settings import NetworkSettings

STAY, INTERACT = 4, 5
DESIGN = {"partner": "partner-design"}


def always(action, env, view):
    network = ActorCritic(NetworkSettings(hidden=()), env.actions)
    params = initial_params(KEY, network, observation_shape(env, view))
    params["actor_head"]["bias"] = 99.0 * (jnp.arange(env.actions) == action)
    return NetworkPlayer(view, network, params)


def designed(**settings):
    twin = always(INTERACT, ENV, kitchen.LocalView())
    return DesignedPartner(twin.view, twin, PairingSettings(**settings), STAY)


def moves_of(partner, env, tasks, games, steps):
    """[time, game]: what `partner` does in seat 1."""
    learner = always(0, env, partner.view)
    seats = playing.side_by_side(learner, partner, jnp.zeros(games, int), learns=True)
    return np.asarray(jax.jit(lambda: playing.play(env, KEY, tasks, seats, steps).actions)())[
        ..., 1
    ]


def test_traits_are_drawn_as_in_the_paper():
    traits = designed().draw_many(KEY, 20_000)
    quantiles = np.quantile(traits["noise"], [0.1, 0.5, 0.9])
    assert quantiles == pytest.approx([0.1, 0.5, 0.9], abs=0.015)
    biased = np.ptp(traits["habit"], axis=1) > 0
    assert biased.mean() == pytest.approx(0.5, abs=0.015) and not traits["idle"].any()
    # One part of a Dirichlet(1) draw of six is Beta(1, 5).
    assert traits["habit"][biased].var() == pytest.approx(5 / 252, rel=0.03)


def test_each_setting_bears_on_the_traits():
    traits = designed(noise=0.5, biased=0.1, flawless=0.3, pauses=0.2).draw_many(KEY, 20_000)
    noisy, biased = traits["noise"] > 0, np.ptp(traits["habit"], axis=1) > 0
    found = traits["noise"].max(), biased.mean(), 1 - noisy.mean(), (traits["idle"] > 0).mean()
    assert found == pytest.approx((0.5, 0.1, 0.3, 0.2), abs=0.015)


def test_a_chosen_partner_slips_and_pauses_in_the_kitchens_own_actions():
    traits = {
        "noise": jnp.array([0, 1, 0.3, 0, 0]),
        "habit": jnp.tile(jnp.eye(6)[2], (5, 1)),  # Right, which the view would turn elsewhere.
        "idle": jnp.array([0, 0, 0, 1, 0.5]),
        "changes": jnp.full(5, 0.1),
    }
    tasks = playing.Pairing(stack([kitchen.load_level("rooms-0")] * 5), traits)
    flawless, lost, slipping, still, pausing = moves_of(designed(), ENV, tasks, 5, 4000).T
    assert set(flawless) == {INTERACT} and set(lost) == {2} and set(still) == {STAY}
    assert (slipping == 2).mean() == pytest.approx(0.3, abs=0.03)
    assert (pausing == STAY).mean() == pytest.approx(0.5, abs=0.1)
    assert (np.diff(pausing) != 0).mean() == pytest.approx(0.05, abs=0.015)  # It pauses in spells.


def test_a_member_is_drawn_for_each_episode_and_stays_for_all_of_it():
    env, view = toy.Cue(), toy.Glimpse()
    population = FrozenPopulation(view, stack([always(n, env, view) for n in (0, 1)]))
    episodes = moves_of(population, env, jnp.zeros(200, int), 200, 6).reshape(2, 3, 200)
    assert (episodes == episodes[:, :1]).all()
    assert episodes.mean() == pytest.approx(0.5, abs=0.08)
    assert (episodes[0] != episodes[1]).mean() == pytest.approx(0.5, abs=0.1)


def test_the_designed_partner_is_the_learner_as_it_is_now():
    runner = make_plan("quick", toy.SETTINGS | DESIGN | {"pairing.flawless": 1}).runner(1)
    student = runner.new_student(KEY).replace(player=always(1, runner.env, toy.Glimpse()))
    own, other = runner.seats(student)
    observation = Observation(jnp.zeros((6, 1, 3)), jnp.ones((6, 1), bool))
    decision = other.player.act(KEY, other.player.blank_memory((6, 1)), observation)[1]
    assert (decision.action == 1).all() and (decision.instead == -1).all()
    assert own.learns and not other.learns and own.agents.ravel().tolist() == [0, 1] * 3


def test_sfl_can_keep_flaws_out_of_its_search_and_its_shortlist():
    def runner(**settings):
        sfl = {"curriculum": "sfl", "sfl.share": 0.5}
        return make_plan("quick", toy.SETTINGS | sfl | settings).runner(1)

    def tries(runner):
        return runner.try_out(KEY, runner.new_student(KEY), jnp.zeros(50, int))[0].tolist()

    split = runner(**DESIGN, **{"sfl.self_play": True})
    assert tries(split) == tries(runner()) != tries(runner(**DESIGN))
    student = split.new_student(KEY).replace(player=always(1, split.env, toy.Glimpse()))
    moves = moves_of(split.seats(student, 50)[1].player, split.env, jnp.zeros(50, int), 50, 30)
    slipped = (moves != 1).any(0)
    assert not slipped[:3].any() and slipped[3:].mean() > 0.7


@pytest.mark.parametrize("curriculum", ["plr", "sfl"])
def test_a_curriculum_can_choose_the_partner_too(curriculum):
    settings = {"pairing.joint": True, "steps": 18 * 12}
    settings |= {"sfl.candidates": 64, "sfl.keep": 4, "sfl.share": 1} if curriculum == "sfl" else {}
    logs = toy.train(settings=settings | DESIGN, curriculum=curriculum).logs
    assert logs["level_partner_noise"].between(0, 1).all()
    assert logs["level_partner_noise"].nunique() > 1


def test_sfl_prefers_the_partners_whose_games_vary():
    settings = {"curriculum": "sfl", "pairing.joint": True, "sfl.keep": 16, "sfl.tries": 256}
    runner = make_plan("quick", toy.SETTINGS | DESIGN | settings | {"pairing.biased": 0}).runner(1)
    state = runner.init(KEY)
    student = state.student.replace(player=always(1, runner.env, toy.Glimpse()))
    noise = runner.search(KEY, student, state.buffer).levels.traits["noise"]
    assert noise.min() > 0.3  # Only slips vary. Of 16 fresh partners, five would slip less.


def test_accel_edits_the_level_of_a_pair_and_keeps_its_partner():
    runner = make_plan("quick", DESIGN | {"curriculum": "accel", "pairing.joint": True}).runner(1)
    parents, nothing = runner.new_levels(KEY), jnp.zeros(runner.envs, int)
    children = runner.children(KEY, parents, nothing, nothing)[0]
    assert same(children.traits, parents.traits) and not same(children.level, parents.level)

    settings = {"pairing.joint": True, "plr.buffer_size": 8, "snapshot_every": 80}
    run = train(curriculum="accel", settings=settings | DESIGN)
    assert run.snapshots["partner_noise"].between(0, 1).all() and run.snapshots["edits"].max() > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pairing.noise": 0.5}, "pairing.noise does nothing unless partner is partner-design"),
        ({"pairing.joint": True, "partner": "stay"}, "partner-design or a population"),
        ({"pairing.joint": True, "curriculum": "paired"} | DESIGN, "pairing.joint"),
        (
            {"pairing.joint": True, "curriculum": "sfl", "sfl.self_play": True} | DESIGN,
            "cannot choose",
        ),
        ({"curriculum": "sfl", "sfl.self_play": True}, "sfl.self_play does nothing unless"),
        ({"env.name": "maze", "view": "ahead", "rollout_steps": 50} | DESIGN, "two agents"),
    ],
)
def test_a_pairing_that_cannot_work_is_refused(settings, message):
    with pytest.raises(ok.KitError, match=message):
        make_plan("quick", settings)
