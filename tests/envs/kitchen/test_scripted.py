import jax
import numpy as np
from helpers import ENV, KEY, level

import ocued_kit as ok
from ocued_kit.envs import kitchen, paths
from ocued_kit.envs.kitchen import bitboards
from ocued_kit.envs.kitchen.codes import COUNTER, FLOOR, MAX_SIDE, STATIONS, STEPS
from ocued_kit.envs.stacks import join_stacks, stack, unstack
from ocued_kit.learning import rollout

CORRIDORS = {
    "no way past": level("WWPWWWW", "OA   AW", "WWWWW W", "WX    B", "WWWWWWW"),
    "one siding": level("WPWWWWW", "OA   AX", "WWW WBW", "WWWWWWW"),
    "a far siding": level("WWWWWWWWW", "WPWWWWWWW", "XA     AO", "WWWWWW BW", "WWWWWWWWW"),
    "a closet": level("WWWWWWWWW", "WWWW 2  W", "WWX  WW B", "WWP  WW1X", "WWWOW   W", "W" * 9),
    "two forks": level(
        "WWWWBWWWW", "WWW A W W", "WW  W O W", "WW  W A W", "P  WWWW W", "WWXWWWWWW"
    ),
    "one counter, both ways": level("WWWOWXWW", "WWXAWABW", "WWWPWPWW"),
    "one counter, two pots": level("WWBPWOWW", "WW AWAXW", "WW  WBWW", "WWPWWWWW"),
    "a ring": level("WWWWWWWPW", "WWWWW   W", "WWWW  2WW", "WWWW1B  B", "WWWO    X", "WWWWWWXWW"),
}


def test_two_scripted_chefs_solve_test_kitchens_handoffs_and_corridors(optimised):
    handoffs = {n: x for n, x in kitchen.validation_levels().items() if n.endswith(("-0", "-1"))}
    played = ok.evaluate("scripted", kitchen.test_levels() | handoffs | CORRIDORS, episodes=1)
    returns = played.set_index("level")["return"]
    assert returns.min() >= 60, returns
    assert returns[list(kitchen.test_levels())].min() >= 160, returns


def burrow(rng):
    """A kitchen of winding corridors and dead ends, which the kit's generators seldom make."""
    floor, length = [(rng.integers(1, 5), rng.integers(1, 8))], rng.integers(5, 18)
    cells = np.full((6, 9), COUNTER, np.int8)
    cells[floor[0]] = FLOOR
    while len(floor) < length:
        start = floor[-1] if rng.random() < 0.7 else floor[rng.integers(len(floor))]
        row, column = start + STEPS[rng.integers(4)]
        if 0 < row < 5 and 0 < column < 8 and cells[row, column] == COUNTER:
            ways = sum(cells[row + down, column + right] == FLOOR for down, right in STEPS)
            if ways == 1 or rng.random() < 0.05:
                floor.append((row, column))
                cells[row, column] = FLOOR
    walls = sorted({tuple(cell + step) for cell in floor for step in STEPS} - set(floor))
    cells[*rng.permutation(walls)[:4].T] = list(STATIONS)
    return kitchen.Level(cells, rng.permutation(floor)[:2].astype(np.int32))


def test_two_scripted_chefs_serve_a_soup_in_thousands_of_solvable_kitchens(request):
    batch, stretch, rng = 128, 25, np.random.default_rng(0)
    keys = jax.random.split(KEY, 1000)
    made = [jax.vmap(generator)(keys) for generator in (kitchen.random_level, kitchen.random_rooms)]
    made = join_stacks(*made, stack([burrow(rng) for _ in range(800)]))
    solvable = np.asarray(jax.vmap(kitchen.analyse)(made).solvable)
    levels = jax.tree.map(lambda x: np.asarray(x)[solvable], made)
    assert solvable.sum() > 2000

    @jax.jit
    def play_on(key, games):
        levels, seats = games.state.level, rollout.self_play(ENV, ENV.scripted(), batch)
        contexts = rollout.prepare(levels, seats)
        return rollout.rollout(ENV, key, levels, contexts, seats, games, stretch)[0]

    seats = rollout.self_play(ENV, ENV.scripted(), int(solvable.sum()))
    waiting = unstack(jax.jit(lambda levels: rollout.start(ENV, KEY, levels, seats))(levels))
    request.getfixturevalue("optimised")  # Only now, because all before runs just once.
    for _ in range(ENV.time_limit // stretch - 1):  # A kitchen drops out with its first soup.
        played = []
        for first in range(0, len(waiting), batch):
            some = waiting[first : first + batch]
            games = play_on(jax.random.key(rng.integers(2**31)), stack((some * batch)[:batch]))
            played += unstack(games)[: len(some)]
        waiting = [game for game in played if not game.episode_return]
    assert [game.state.level for game in waiting] == []


def test_it_goes_round_a_partner_who_stands_still():
    played = ok.evaluate("scripted", ["asymm_advantages", "counter_circuit"], "stay", episodes=1)
    assert played["return"].min() >= 60, played


def test_bitboards_find_the_same_rooms_and_paths_as_masks_up_to_the_last_column():
    floor = np.random.default_rng(0).random((40, 5, MAX_SIDE)) < 0.8
    chefs, goals = (paths.mark((5, MAX_SIDE), np.array(at)) for at in [(1, MAX_SIDE - 1), (3, 20)])
    floor |= chefs | goals
    to_chef, to_goal = (paths.distances(floor & ends, floor) for ends in (chefs, goals))
    length = to_goal[:, 1, -1, None, None]
    assert 0 < (length == paths.FAR).sum() < 20

    @jax.vmap
    def by_bits(floor):
        chef, goal, floor = map(bitboards.packed, (chefs, goals, floor))
        found = bitboards.flood(chef, floor), bitboards.shortest_paths(goal, floor, chef)
        return [bitboards.unpacked(board, MAX_SIDE) for board in found]

    rooms, ways = jax.jit(by_bits)(floor)
    assert (rooms == (to_chef < paths.FAR)).all()
    assert (ways == np.where(length < paths.FAR, to_chef + to_goal == length, chefs)).all()
