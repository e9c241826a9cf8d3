"""The checks of notebook 1."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import ndimage

from ocued_course.checks import checked
from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen import STAY


@checked
def plans(first, second):
    plans = [list(first), list(second)]
    assert all(jnp.isscalar(action) and action in range(6) for plan in plans for action in plan), (
        "A plan is one flat list of UP, DOWN, RIGHT, LEFT, STAY and INTERACT. Join lists with +."
    )
    env, key = kitchen.Kitchen(), jax.random.key(0)
    state, served = env.reset(key, "WWPWWW\nOA  AX\nW    W\nWWBWWW"), []
    padded = np.array([[*plan, *[STAY] * 150][:150] for plan in plans], int)
    for step, actions in enumerate(padded.T, 1):
        state, outcome = env.step(key, state, jnp.array(actions))
        served += [step] * bool(outcome.reward)
    assert served, "No soup was served. Is a chef blocked, or at the pot before the soup is ready?"
    assert len(served) >= 2, f"Only one soup was served, at step {served[0]}."
    assert served[1] <= 75, (
        f"The second soup is too late, at step {served[1]}. Fill the pot sooner."
    )
    return f"Right: served at steps {served}."


@checked
def soup(mine):
    facts = kitchen.analyse(mine)
    onions, plates, soup = facts.must_pass.tolist()
    assert facts.solvable, str(facts)
    assert facts.needs_handoff, "One chef can do it all. Keep the cook away from the hatch."
    assert not onions, "Onions must be passed. Put them on the same side as the pot."
    assert not plates, "Plates must be passed. Put them on the same side as the pot."
    assert soup, "The chefs share the pot, so the soup crosses no counter. Move the pot."
    assert not facts.has_choice, "The chefs could pass something else instead of the soup."
    return "Right."


@checked
def impossible(mine):
    letters = np.array([list(row) for row in kitchen.load_level(mine).to_text().splitlines()])
    floor = ~np.isin(letters, list("WOBPX"))
    assert ndimage.label(floor)[1] == 1, "The floor is in several pieces. Join them."
    missing = set("OBPX") - set(letters[ndimage.binary_dilation(floor)])
    assert not missing, f"The floor does not touch any {' or '.join(sorted(missing))}."
    facts = kitchen.analyse(mine)
    assert not facts.needs_handoff, "The chefs can still solve it together. What can both reach?"
    assert not facts.solvable, "One chef can still do it all. Give the chefs less room."
    return f"Right. {facts}"
