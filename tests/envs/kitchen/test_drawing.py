import io

import jax
import jax.numpy as jnp
import pytest
from helpers import KEY, begin, level
from PIL import Image

import ocued_kit as ok
from ocued_kit.envs import kitchen

ROOM = level("WWPWW", "OA AX", "WWBWW")


def test_everything_that_matters_in_a_state_changes_its_picture():
    state = begin(ROOM)
    states = [state.replace(position=state.position[::-1])]
    states += [begin(ROOM, (f, 0), holding=[item, 0]) for f in range(4) for item in range(4)]
    states += [state.replace(items=state.items.at[0, 1].set(item)) for item in (1, 2, 3)]
    for onions, timer in [(1, 0), (2, 0), *((3, timer) for timer in range(21))]:
        pot = jnp.zeros_like(state.onions).at[0, 2].set(1)
        states.append(state.replace(onions=onions * pot, timers=timer * pot))
    in_grey = {kitchen.draw(state, tile=32).convert("L").tobytes() for state in states}
    assert len(in_grey) == len(states)


def test_levels_and_states_draw_themselves_without_their_padding():
    for thing in (ROOM, ROOM.padded(6, 9), begin(ROOM)):
        assert Image.open(io.BytesIO(thing._repr_png_())).size == (5 * 48, 3 * 48)


def test_a_stack_is_drawn_as_a_grid():
    rooms = jax.vmap(kitchen.random_level)(jax.random.split(KEY, 6))
    assert kitchen.draw(rooms, columns=3, tile=12).size == (3 * 108 + 4 * 4, 2 * 72 + 3 * 4)
    with pytest.raises(ok.KitError, match="1 captions for 6"):
        kitchen.draw(rooms, ["one"])
    with pytest.raises(ok.KitError, match="1 to 256"):
        kitchen.draw([ROOM] * 257)
