"""Find what a best response earns beside each member of a population, for the column `of_best`.

    python scripts/best_responses.py POPULATION...

On each level, a copy of `chef` trains beside all the members, and is told which one it has met and
where both stand. It is then rated on new episodes. Where a member earns more with itself, that
counts instead. Only the returns are kept, in `population.json`. The weights are thrown away, so
held-out partners stay out of all training.
"""

import sys
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import ocued_kit as ok
from ocued_kit.envs.contract import Observation, Player
from ocued_kit.envs.kitchen.rules import flat_index
from ocued_kit.envs.kitchen.team_view import WatchView
from ocued_kit.envs.stacks import count_of, stack, take
from ocued_kit.evaluation.levels import named_levels
from ocued_kit.evaluation.population import population_files
from ocued_kit.experiment.plan import make_plan
from ocued_kit.learning import rollout
from ocued_kit.storage.files import read_json, write_json

GAMES, ROUNDS, RATING = 8, 60, 8  # Beside each member in a round; rounds to train, and to rate.
SETTINGS = {"init": "chef", "view": "watch", "curriculum": "dr", "partner": "self"}
SETTINGS |= {"ppo.learning_rate": 1e-3, "ppo.learning_rate_anneal": 0.02, "ppo.minibatches": 4}
SETTINGS |= {"ppo.entropy": 0.01, "ppo.entropy_anneal": 0.03, "ppo.discount": 0.99}
SETTINGS |= {"reward.shaping_start": 0.15, "reward.shaping_end": 0.0}


class Informed(WatchView):
    """The member that is met, the cell of each chef, and then the watch view."""

    def observe(self, context: Any, state: Any, seat: Array) -> Array:
        table, member = context
        cells = flat_index(state.level, state.position[jnp.array([seat, 1 - seat])])
        places = jax.nn.one_hot(cells, len(table)).ravel()
        return jnp.concatenate([3 * member, places, super().observe(table, state, seat)])


class Members(Player):
    """A stack of players. Each has GAMES envs in a row."""

    players: Any

    def blank_memory(self, shape: tuple[int, ...]) -> Any:
        return self.players.blank_memory(shape)

    def act(self, key: Array, memory: Any, observation: Observation) -> Any:
        games = jax.tree.map(lambda x: x.reshape(-1, GAMES, *x.shape[1:]), (memory, observation))
        keys = jax.random.split(key, count_of(self.players))
        acted = jax.vmap(lambda player, key, own: player.act(key, *own))(self.players, keys, games)
        return jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), acted)


@partial(jax.jit, static_argnums=0)
def respond(runner: ok.Runner, members: Members, level: Any) -> tuple[Array, Array]:
    """[member, seat]: the best response's mean return. Also [round]: its return in training."""
    count, key = count_of(members.players), jax.random.key(0)
    agent = np.arange(count * GAMES) % 2
    levels = take(take(level, None), np.zeros_like(agent))
    student, plain = runner.new_student(key), runner.player
    tables, theirs = rollout.prepare(levels, rollout.side_by_side(plain, members, agent))
    contexts = (tables, np.eye(count).repeat(GAMES, 0)), theirs

    params = jax.tree.map(jnp.asarray, plain.params)
    first = params["actor_trunk"]["dense_0"]
    first["kernel"] = jnp.pad(first["kernel"], [(count + 2 * level.cells.size, 0), (0, 0)])
    student = student.create(plain.replace(view=Informed(), params=params))

    def play(student: Any, games: Any, key: Array, steps: int) -> Any:
        seats = rollout.side_by_side(student.player, members, agent, learns=True)
        games = games or rollout.start(runner.env, key, levels, seats)
        return rollout.rollout(runner.env, key, levels, contexts, seats, games, steps)

    def learn(carry: Any, key: Array) -> Any:
        play_key, learn_key = jax.random.split(key)
        games, played = play(*carry, play_key, runner.rollout_steps)
        return (runner.learn(learn_key, carry[0], played)[0], games), played.outcome.reward.mean()

    games = rollout.start(runner.env, key, levels, rollout.side_by_side(plain, members, agent))
    keys = jax.random.split(key, (ROUNDS * runner.round_steps // runner.rollout_steps,))
    (student, games), curve = jax.lax.scan(learn, (student, games), keys)

    def rate(key: Array) -> Array:
        return play(student, None, key, runner.round_steps)[1].returns().reshape(count, -1, 2)

    rated = jax.lax.map(rate, jax.random.split(jax.random.key(1), RATING)).mean((0, 2))
    return rated, curve.reshape(ROUNDS, -1).mean(1) * runner.round_steps


def main(sources: list[str]) -> None:
    runners: dict[int, ok.Runner] = {}  # By the number of members, so that each compiles once.
    for file in (file for source in sources for file in population_files(source)):
        population, record = ok.load_population(file), read_json(file)
        players = [replace(x.player, held_out=False) for x in population.policies().values()]
        if (count := len(players)) not in runners:
            plan = make_plan("quick", SETTINGS | {"envs": count * GAMES})
            runners[count] = plan.runner(ROUNDS * count * GAMES * 400)
        runner, members = runners[count], Members(players[0].view, stack(players))
        for name, level in named_levels(runner.env, population.home or "test").items():
            size = runner.env.size_of(level)
            rated, curve = respond(runner, members, runner.env.fit(level, size))
            for number, best in enumerate(np.asarray(rated, float), 1):
                meta = record.setdefault(f"{number}_meta", {})
                alone = population.home and meta.get("self_play")
                meta.setdefault("best", {})[name] = best.clip(alone or 0).round(1).tolist()
            write_json(file, record)
            print(file.parent.name, name, curve.reshape(10, -1).mean(1).round(), file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
