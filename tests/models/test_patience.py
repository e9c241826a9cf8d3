"""The network that times how long things stay the same, and chefs that grow into it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ENV, KEY, TINY, level, train, untrained

import ocued_kit as ok
from ocued_kit.challenge.centring import Pose, watched_in
from ocued_kit.envs.contract import Observation
from ocued_kit.envs.kitchen.starts import MessyStart
from ocued_kit.envs.kitchen.team_view import WatchView
from ocued_kit.experiment.plan import make_plan
from ocued_kit.models.patience import SPANS, WATCHED, PatientNetwork
from ocued_kit.models.settings import NetworkSettings

PATIENT = {"view": "watch", "network.architecture": "patient"}
ROOM = level("WWPWP", "OA AO", "W   W", "WBWXW").padded(6, 9)


def test_it_sees_the_age_of_each_watched_number_as_a_plain_loop_counts_it():
    rng = np.random.default_rng(0)
    own = np.cumsum(rng.random((30, 2, 1, 1 + WATCHED)) < 0.2, 0).astype("float32")
    first = np.arange(30)[:, None, None] % np.array([[30], [11]]) == 0
    ages = np.zeros((30, 2, 1, WATCHED))
    for time in range(1, 30):
        goes_on = (own[time] == own[time - 1])[..., 1:] & ~first[time, ..., None]
        ages[time] = (ages[time - 1] + 1) * goes_on
    waits = (1 - np.exp(-ages[..., None] / SPANS)).reshape(30, 2, 1, -1)

    network = PatientNetwork(NetworkSettings(hidden=()), 6)
    memory, seen = network.blank_memory((2, 1)), Observation(jnp.array(own), jnp.array(first))
    params = network.init(KEY, memory, seen)["params"]
    for part in (slice(0, 17), slice(17, 30)):  # The memory carries the ages over.
        piece = jax.tree.map(lambda x, part=part: x[part], seen)
        (memory, *_), sown = network.apply({"params": params}, memory, piece, mutable=True)
        expected = np.concatenate([own[part, ..., :1], waits[part]], -1)
        np.testing.assert_allclose(sown["intermediates"]["features"][0], expected, atol=1e-6)


@jax.jit
def messy_states():
    return jax.vmap(MessyStart(ENV, 1).reset, (0, None))(jax.random.split(KEY, 50), ROOM).inner


def seen_by(view):
    context, seats = view.prepare(ROOM), jnp.arange(2)
    both = jax.vmap(view.observe, (None, None, 0))
    return jax.vmap(both, (None, 0, None))(context, messy_states(), seats)


def test_the_planner_reads_from_the_grid_what_the_watch_view_is_told():
    told = jax.jit(lambda: seen_by(WatchView()))()[..., -WATCHED:]
    read = jax.jit(lambda: watched_in(Pose.of(jax.vmap(ENV.observe)(messy_states()))))()
    np.testing.assert_allclose(read, told, atol=1e-6)
    assert (np.ptp(told, axis=(0, 1)) > 0).all()


@pytest.mark.parametrize(
    ("preset", "start", "settings"),
    [
        ("quick", "chef-dr", PATIENT),
        ("challenge", "challenge", {"network.architecture": "patient-planner"}),
    ],
)
def test_a_chef_that_has_just_grown_chooses_as_it_did(preset, start, settings):
    @jax.jit
    def log_probs(player):
        seen = Observation(seen_by(player.view)[:, None], jnp.zeros((50, 1, 2), bool))
        return player.unroll(player.blank_memory((1, 2)), seen)[1]

    grown = make_plan(preset, settings | {"init": start}).runner(1).player
    assert isinstance(grown.network, PatientNetwork)
    before = log_probs(ok.load_policy(start).player)
    np.testing.assert_allclose(log_probs(grown), before, atol=2e-3)


def test_a_chef_cannot_grow_into_a_view_that_does_not_begin_with_its_own():
    with pytest.raises(ok.KitError, match="view"):
        make_plan("quick", {"init": "chef-detour", "view": "route"})


def test_a_critic_that_reads_both_views_cannot_grow():
    central = {"network.critic": "mappo", "network.shared_trunk": False}
    with pytest.raises(ok.KitError, match="view"):
        make_plan("quick", {"init": untrained(central), "view": "detour"})


def test_a_grown_chef_trains_and_its_card_counts_the_steps_of_both(tmp_path):
    settings = {key: x for key, x in TINY.items() if key != "network.hidden"} | PATIENT
    ok.train("quick", tmp_path, init="chef-dr", settings=settings, progress=False)
    card = ok.load_policy(tmp_path).card
    assert card.view == "watch"
    assert card.steps == ok.load_policy("chef-dr").card.steps + TINY["steps"]


@pytest.mark.parametrize("view", ["grid", "route"])
def test_a_view_with_nothing_to_watch_is_refused(view):
    with pytest.raises(ok.KitError, match="Set view=watch"):
        train(settings=PATIENT | {"view": view})
