"""The team view, and the partners who misread the kitchen through it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ENV, KEY, begin, level, same

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen import codes, team_view
from ocued_kit.envs.stacks import stack
from ocued_kit.learning import rollout as playing
from ocued_kit.learning.partners import DesignedPartner, PairingSettings
from ocued_kit.widgets.panels import panels

VIEW = kitchen.TeamView()
DIVIDED = level("WWWWPWW", "OA W  P", "W  W  W", "W  WA W", "WBWWWXW")
PASSING, POTS = [(1, 3), (2, 3), (3, 3)], [(0, 4), (1, 6)]


def busy():
    """An onion lies on the lowest passing counter, before chef 2. One pot cooks."""
    state = begin(DIVIDED)
    return state.replace(
        facing=jnp.array([kitchen.UP, kitchen.LEFT]),
        items=state.items.at[3, 3].set(codes.ONION).at[2, 0].set(codes.PLATE),
        onions=state.onions.at[0, 4].set(3).at[1, 6].set(1),
        timers=state.timers.at[0, 4].set(5),
    )


def test_the_chef_with_the_piles_sees_the_counters_and_its_partners_pots():
    seen = jax.jit(lambda state: VIEW.observe(VIEW.prepare(state.level), state, 0))(busy())
    shown = {panel.title: panel.values[0] for panel in panels(VIEW, np.asarray(seen)[None])}
    steps = dict(zip(team_view.TARGETS, np.rint(12 * shown["more routes"][:, 1]), strict=True))
    assert steps == {
        "passed onion": 3,  # Down, down, right.
        "passed plate": 0,  # The plate lies on a counter that only this chef reaches.
        "free for passing": 1,
        "spare counter": 0,
        "beside my partner": 3,
        "before my partner": 3,
        "next pot done": 0,
    }
    assert shown["more routes"][:, 0].tolist() == [1, 0, 1, 1, 1, 1, 0]  # Within reach.
    np.testing.assert_allclose(3 * shown["passing counters hold"], [[2, 1, 0, 0]])
    np.testing.assert_allclose(shown["pots in reach of"], [[1, 0, 0], [5 / 20, 2 / 9, 1 / 3]], 1e-6)
    assert np.flatnonzero(shown["before my partner"]).tolist() == [codes.COUNTER, 6]


def test_blind_spots_are_among_passing_counters_and_pots_and_leave_one_of_each():
    state, table = busy(), jax.jit(VIEW.prepare)(DIVIDED)
    overlook = jax.jit(jax.vmap(VIEW.overlook, (None, None, None, 0, None)))
    draws = jax.random.uniform(KEY, (200, 64))
    assert same(overlook(table, state, 1, draws[:1], 0.0), stack([state]))
    seen = overlook(table, state, 1, draws, 1.0)
    unseen = np.asarray(seen.level.cells == team_view.UNSEEN)
    assert {tuple(cell) for cell in np.argwhere(unseen.any(0))} == {*PASSING, *POTS}
    assert (unseen[:, :, 3].sum(1) == 2).all() and (unseen.sum((1, 2)) == 3).all()
    assert not (unseen * (seen.items + seen.onions + seen.timers)).any()


def games_beside(**flaws):
    """64 games of the shipped chef, with its flawed twin in the second seat."""
    twin = ok.load_policy("chef").player
    partner = DesignedPartner(twin.view, twin, PairingSettings(noise=0, **flaws), codes.STAY)
    seats = playing.side_by_side(twin, partner, jnp.zeros(64, int))

    @jax.jit
    def play(levels):
        games, contexts = playing.start(ENV, KEY, levels, seats), playing.prepare(levels, seats)
        end, played = playing.rollout(ENV, KEY, levels, contexts, seats, games, 200)
        seen = partner.perceived(end.memories[1], contexts[1], end.state, seats[1].agents)
        return played.state, seen

    return jax.device_get(play(stack([DIVIDED] * 64)))


def test_a_flawed_partner_leaves_its_blind_spots_alone_and_a_selfish_one_sees_no_chef_move():
    states, seen = games_beside(blind_spots=1, selfish=0.5)
    unseen = seen.level.cells == team_view.UNSEEN
    filled, pots = states.onions.max(0) == 3, states.level.cells[0] == codes.POT
    assert filled[unseen & pots].mean() < 0.1 and filled[~unseen & pots].mean() > 0.5
    has_moved = (states.position[-1, :, 0] != (1, 1)).any(1)
    assert 0.25 < (seen.position[has_moved, 0] == (1, 1)).all(1).mean() < 0.75


def test_a_slow_partner_slips_only_into_staying():
    partner = DesignedPartner(VIEW, ok.load_policy("chef").player, PairingSettings(slow=0.3), 4)
    habits = np.asarray(jax.jit(lambda key: partner.draw_many(key, 5000))(KEY)["habit"])
    assert np.mean(habits[:, 4] == 1) == pytest.approx(0.3, abs=0.02)


def test_blind_spots_in_another_view_are_refused():
    with pytest.raises(ok.KitError, match="need view=team"):
        ok.train("quick", partner="partner-design", settings={"pairing.blind_spots": 0.5})
