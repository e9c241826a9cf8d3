"""Make `held-out-habits`: learned partners with tastes of their own, as in HSP and ZSC-Eval.

    python scripts/make_habits.py FOLDER

Each candidate is rewarded for the team's soups and for a few events that it likes or dislikes. It
trains beside a helper of its own, which wants only soup (Yu et al., 2023). Of the pairs that cook,
those that behave most differently are kept (Wang et al., 2024). FOLDER gets the population, and
`candidates.csv`. It takes a quarter of an hour on one core.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

import ocued_kit as ok
from ocued_kit.envs.kitchen import codes, rules
from ocued_kit.envs.kitchen.own_frame import TO_KITCHEN
from ocued_kit.envs.stacks import join_stacks, take
from ocued_kit.evaluation.population import Member, Meta
from ocued_kit.experiment.plan import make_plan
from ocued_kit.learning import rollout
from ocued_kit.learning.ppo import advantages, training_reward

CANDIDATES, KEPT, ROUNDS, LEAST_RETURN = 16, 8, 40, 100
START = {"init": "chef-local", "levels": "test", "reward.shaping_start": 0.3}
TASTES = {  # The rewards that each event may have. A soup is 20.
    "takes onions": (-10, 2),
    "takes plates": (-10, 2),
    "fills pots": (-10, 10),
    "empties pots": (-20, 10),
    "serves": (-25, 10),
    "leaves things": (-4, 4),  # To take something off a counter counts against this.
    "stands still": (-0.3, 0.3),
    "turns right": (-1.5,),
    "turns left": (-1.5,),
    "stays close": (-0.4, 0.2),
}


def events(before: rules.State, after: rules.State, actions: Array) -> Array:
    """[agent, event], in the order of TASTES."""
    cell = before.level.cells.ravel()[rules.faced(after)]
    hands = (before.holding == codes.NOTHING).astype(int) - (after.holding == codes.NOTHING)
    work = ok.envs.kitchen.Kitchen().work(before, after)
    moved = (before.position != after.position).any(-1)
    right, left = jnp.asarray(TO_KITCHEN)[before.facing, 2:4].T
    happened = [
        *(hands * (cell == pile) for pile in (codes.ONION_PILE, codes.PLATE_PILE)),
        *work.values(),
        -hands * (cell == codes.COUNTER),
        ~moved & (hands == 0),
        moved & (actions == right),
        moved & (actions == left),
        jnp.full(2, jnp.abs(after.position[0] - after.position[1]).sum() == 1),
    ]
    return jnp.stack(happened, -1).astype(float)


def draw_taste(number: int) -> np.ndarray:
    """[event]: three likes or dislikes. The first goes by `number`, so that each is someone's."""
    rng, options = np.random.default_rng(number), list(TASTES.values())
    first = number % len(options)
    others = rng.choice(np.delete(np.arange(len(options)), first), 2, replace=False)
    return np.array([rng.choice(x) * (n in (first, *others)) for n, x in enumerate(options)])


@partial(jax.jit, static_argnums=0)
def train_pair(runner: ok.Runner, key: Array, taste: Array) -> tuple[Any, Array, Array]:
    """The candidate's weights, and from its last round the return and its counts of events."""
    agent = jnp.arange(runner.envs) % 2
    levels = take(runner.given_levels, jnp.arange(runner.envs) % 5)

    def seats(pair: Any) -> list[rollout.Seat]:
        return rollout.side_by_side(pair[0].player, pair[1].player, agent)

    def stretch(carry: Any, key: Array) -> Any:
        (pair, games), (play_key, *keys) = carry, jax.random.split(key, 3)
        both, steps = [seat.replace(learns=True) for seat in seats(pair)], runner.rollout_steps
        end, played = rollout.rollout(runner.env, play_key, levels, [None] * 2, both, games, steps)
        before = join_stacks(take(games.state, None), take(played.state, slice(-1)))
        did = jax.vmap(jax.vmap(events))(before, played.state, played.actions)
        did = did[:, jnp.arange(len(agent)), agent]
        progress, learned = runner.progress(pair[0]), []
        usual = training_reward(played.outcome, runner.reward, progress)
        bonuses = runner.reward.scale * did @ taste[:, None], 0
        for student, own, bonus, key in zip(pair, played.trajectories, bonuses, keys, strict=True):
            reward = jnp.take_along_axis(usual, own.agents[None], 2) + bonus
            values, ppo = (own.decision.value, own.next_value), runner.ppo
            gain = advantages(reward, *values, played.outcome.done, ppo.discount, ppo.gae_lambda)
            learned.append(runner.learner.update(key, student, own, gain, ppo, progress)[0])
        return (learned, end), (played.outcome.reward.sum(0).mean(), did.sum(0).mean(0))

    pair, stretches = [runner.new_student(key)] * 2, runner.round_steps // runner.rollout_steps
    games = rollout.start(runner.env, key, levels, seats(pair))
    keys = jax.random.split(key, ROUNDS * stretches)
    (pair, _), counts = jax.lax.scan(stretch, (pair, games), keys)
    return pair[0].player.params, *(x[-stretches:].sum(0) for x in counts)


def most_different(behaviour: pd.DataFrame, count: int) -> list[int]:
    """Rows that are added one by one, each to make the determinant of their likeness greatest."""
    points = ((behaviour - behaviour.mean()) / behaviour.std()).to_numpy()
    likeness = np.exp(-((points[:, None] - points) ** 2).mean(-1) / 2)
    kept = [int((points**2).sum(1).argmax())]
    while len(kept) < count:
        volumes = [np.linalg.det(likeness[np.ix_(*[[*kept, n]] * 2)]) for n in range(len(points))]
        kept.append(int(np.argmax(volumes)))
    return sorted(behaviour.index[kept])


def make_habits(folder: Path) -> None:
    plan = make_plan("local", START)
    steps = ROUNDS * plan.config.envs * plan.config.env.build().time_limit
    runner, start, policies, rows = plan.runner(steps), plan.card, [], []
    cost = {"steps": start.steps + steps, "steps_played": start.steps_played + steps}
    card = start.model_copy(update=cost | {"held_out": True, "recipe": None})
    for number in range(CANDIDATES):
        taste = draw_taste(number)
        params, earned, counts = train_pair(runner, jax.random.key(number), taste)
        policies.append(ok.Policy(card, params).compact())
        liked = ", ".join(f"{name} {x:+g}" for name, x in zip(TASTES, taste, strict=True) if x)
        behaviour = dict(zip(TASTES, counts.tolist(), strict=True))
        rows.append({"tastes": liked, "return": float(earned), **behaviour})
        print(number, liked, round(float(earned)), file=sys.stderr)
    table = pd.DataFrame(rows).rename_axis("seed")
    kept = most_different(table.loc[table["return"] >= LEAST_RETURN, list(TASTES)], KEPT)
    ok.Population({f"seed-{n}-habit": Member(policies[n], Meta(seed=n)) for n in kept}).save(folder)
    table.assign(kept=table.index.isin(kept)).round(1).to_csv(folder / "candidates.csv")


if __name__ == "__main__":
    make_habits(Path(sys.argv[1]))
