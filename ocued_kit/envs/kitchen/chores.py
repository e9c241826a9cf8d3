"""What a sensible chef does next: the cells that it should go and use. `scripted` walks there."""

import jax.numpy as jnp
from jax import Array

from ocued_kit.envs.kitchen import codes
from ocued_kit.envs.kitchen.bitboards import count, packed, unpacked
from ocued_kit.envs.kitchen.rules import State

NEARLY_DONE = 12  # With this little time left on a pot, a plate matters more than onions.


def chore(
    kinds: Array, state: State, seat: Array, mine: Array, theirs: Array
) -> tuple[Array, Array]:
    """The cells to face, and whether to use them on arrival or to wait there. All are bitboards.

    `kinds` has the level's cells by their code. `mine` and `theirs` are the cells that this chef
    and its partner can touch. A partner who is no help touches nothing. No cells at all means that
    there is nothing to do.
    """
    hand, their_hand = state.holding[seat], state.holding[1 - seat]
    their_hand = jnp.where(theirs.any(), their_hand, codes.NOTHING)
    onion_piles, plate_piles = kinds[codes.ONION_PILE], kinds[codes.PLATE_PILE]
    pots, hatches = kinds[codes.POT] & (mine | theirs), kinds[codes.HATCH]
    loose_onions, loose_plates, loose_soups = (
        packed(state.items == item) for item in (codes.ONION, codes.PLATE, codes.SOUP)
    )
    free = kinds[codes.COUNTER] & mine & ~(loose_onions | loose_plates | loose_soups)
    shared = kinds[codes.COUNTER] & mine & theirs
    no_onion, one_onion, two_onions = (packed(state.onions == n) for n in range(codes.FULL))

    def i_touch(wanted: Array) -> Array:
        return jnp.any(wanted & mine)

    def they_touch(wanted: Array) -> Array:
        return jnp.any(wanted & theirs)

    def room(pots: Array) -> Array:
        return 3 * count(pots & no_onion) + 2 * count(pots & one_onion) + count(pots & two_onions)

    # A pot is worth working on only if its soup can get to a hatch.
    served = mine * i_touch(hatches) | theirs * they_touch(hatches)
    pots = jnp.where(shared.any(), pots, pots & served)
    open_pots = pots & (no_onion | one_onion | two_onions)
    full_pots, i_serve = pots & ~open_pots, i_touch(hatches) | shared.any()
    my_open, my_full = open_pots & mine, (full_pots & mine) * i_serve
    fullest = _first([my_open & two_onions, my_open & one_onion, my_open])
    wait = jnp.where(unpacked(my_full, state.level.size[1]), state.timers, 99).min()
    soonest = my_full & packed(state.timers == wait)

    # What is still missing from each side's pots, after what my partner is already bringing.
    they_bring_onion = (their_hand == codes.ONION) & they_touch(my_open)
    they_bring_plate = (their_hand == codes.PLATE) & they_touch(my_full)
    onion_wanted = room(my_open) > they_bring_onion
    plate_wanted = count(my_full) > they_bring_plate
    # Supplies for pots that only my partner can get to, from piles that only I can.
    far = pots & ~mine
    onions_out = count(loose_onions & theirs) + (their_hand == codes.ONION)
    plates_out = count(loose_plates & theirs) + (their_hand == codes.PLATE)
    owe_onion = ~they_touch(onion_piles) & (room(far) > onions_out)
    owe_plate = ~they_touch(plate_piles) & (count(full_pots & far) > plates_out)
    # An onion must not take the last shared counter from a soup or a plate that is to come to me.
    # Nor may it wait in my hand, as I may have nowhere to put it down.
    unfilled = no_onion * (onions_out < 3) | one_onion * (onions_out < 2)
    unfilled |= two_onions * (onions_out < 1)
    their_pot_done = jnp.any(far & ~unfilled) | (their_hand == codes.SOUP)
    soup_coming = their_pot_done & ~they_touch(hatches)
    plate_coming = i_touch(pots) & ~i_touch(plate_piles)
    owe_onion &= ~((soup_coming | plate_coming) & (count(shared & free) < 2))

    handoff = shared & free
    onion_sources = mine & (onion_piles | loose_onions)
    plate_sources = mine & (plate_piles | loose_plates)
    aside = jnp.where(i_touch(free & ~shared), free & ~shared, free)
    empty, onion, plate, soup = (hand == item for item in range(4))
    # An item that is no use now is put down only if these hands are needed for something else.
    soup_waits = i_touch(loose_soups) & i_touch(hatches)
    needs_plate = (plate_wanted & plate_sources.any()) | (owe_plate & i_touch(plate_piles))
    needs_onion = (onion_wanted & onion_sources.any()) | (owe_onion & i_touch(onion_piles))
    needs_onion &= ~(i_touch(my_open & two_onions) & (their_hand == codes.ONION))

    plate_first = (wait < NEARLY_DONE) | ~needs_onion
    is_blocked = ~handoff.any() & ~i_touch(plate_piles | onion_piles)

    # When, and where to. The first that applies, and has anywhere to go, is the one to do.
    options = [
        (soup, hatches & mine),
        (soup, handoff),
        (soup, aside),
        (onion, fullest),
        (onion & owe_onion, handoff),
        (onion & (needs_plate | soup_waits), aside),
        (plate, soonest),
        (plate & owe_plate, handoff),
        (plate & (needs_onion | soup_waits), aside),
        (empty & i_touch(hatches), loose_soups & mine),
        (empty & they_touch(hatches) & handoff.any(), loose_soups & mine & ~theirs),
        (empty & plate_wanted & plate_first, plate_sources),
        (empty & owe_plate & handoff.any(), plate_sources & ~(loose_plates & theirs)),
        (empty & onion_wanted, onion_sources),
        (empty & owe_onion & handoff.any(), onion_sources & ~(loose_onions & theirs)),
        (empty & plate_wanted, plate_sources),
        (empty & is_blocked, shared & ~loose_soups),
    ]
    goal = _first([applies * where for applies, where in options])
    return goal, ~jnp.any(goal & packed(state.timers > 0))


def _first(boards: list[Array]) -> Array:
    """The first of these sets that is not empty, if any is."""
    stacked = jnp.stack(boards)
    return stacked[stacked.any(1).argmax()]
