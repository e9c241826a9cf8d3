"""A teacher picks the edges to practise. One student, who sees its sub-goal, learns them all."""

from functools import cached_property
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from flax import struct
from jax import Array

from ocued_kit.envs.settings import EnvSettings
from ocued_kit.errors import KitError
from ocued_kit.experiment.folder import Run
from ocued_kit.labs.subgoals.errands import Errand, SubgoalKitchen
from ocued_kit.labs.subgoals.graph import Graph
from ocued_kit.labs.subgoals.predicates import GOAL, START
from ocued_kit.learning.ppo import Metrics
from ocued_kit.models.policy import Policy
from ocued_kit.runners.runner import CURRICULA, Round, Runner, RunnerState, reported

STATES = ("waiting", "open", "learned", "dropped")  # Of an edge. The logs hold their numbers.


class Marks(struct.PyTreeNode):
    """What the teacher knows of each edge."""

    success: Array  # float[edge]: over its latest episodes.
    progress: Array  # float[edge]: how fast that has been changing.
    learned: Array  # bool[edge]
    routes: Array  # bool[node, node]: the nodes on the learned way to each, itself included.


@CURRICULA.register("lgts")
class Teacher(Runner):
    """The curriculum `lgts`. To change one of its three numbers, register a subclass."""

    env: SubgoalKitchen

    threshold: ClassVar[float] = 0.9  # The success at which an edge counts as learned.
    window: ClassVar[int] = 16  # About how many episodes that success is a mean of.
    explore: ClassVar[float] = 0.3  # The share of episodes that ignores learning progress.

    def init(self, key: Array) -> RunnerState:
        zeros, nodes = jnp.zeros(len(self.env.graph.edges)), len(self.env.graph.nodes)
        routes = jnp.zeros((nodes, nodes), bool).at[0, 0].set(True)
        return super().init(key).replace(extra=Marks(zeros, zeros, zeros > 0, routes))

    @reported
    def update(self, state: RunnerState) -> tuple[RunnerState, Round]:
        key, pick_key, level_key, play_key = jax.random.split(state.key, 4)
        marks, chances = state.extra, self.chances(state.extra)
        picked = jax.random.choice(pick_key, len(chances), (self.envs,), p=chances)
        # An edge is practised from the very start, along the learned way to where it begins.
        levels, routes = self.new_levels(level_key), self.ways(marks).at[:, 0].set(False)
        errands = Errand(levels.cells, levels.chefs, routes[picked])
        student, rollout, losses = self.play_and_learn(play_key, state.student, errands)

        # Only each env's first episode counts. Later ones would favour quick successes.
        first_end = rollout.outcome.done.argmax(0)
        won = ~rollout.outcome.truncated[first_end, jnp.arange(self.envs)]
        marks = self.marked(marks, picked, won)
        happened = Round(rollout, losses | self._logged(marks, chances))
        return RunnerState(key, student, marks), happened

    def states(self, marks: Marks) -> Array:
        """int[edge]: a place in STATES. An edge is dropped unless new nodes lead on to the goal."""
        (begins, ends), reached = self._ends, marks.routes.diagonal()
        needed = jnp.zeros_like(reached).at[-1].set(~reached[-1])
        for node in reversed(range(len(reached) - 1)):
            needed = needed.at[node].set(~reached[node] & needed[ends[begins == node]].any())
        return jnp.select([marks.learned, ~needed[ends], reached[begins]], [2, 3, 1], 0)

    def chances(self, marks: Marks) -> Array:
        """float[edge]. Once the goal is reached, the whole way there is practised."""
        to_goal = marks.learned & (self._ends[1] == len(marks.routes) - 1)
        allowed = (self.states(marks) == STATES.index("open")) | to_goal
        promise = allowed * (marks.progress + 1e-6)
        return (1 - self.explore) * promise / promise.sum() + self.explore * allowed / allowed.sum()

    def ways(self, marks: Marks) -> Array:
        """bool[edge, node]: the learned way to where each edge begins, and then its end."""
        begins, ends = self._ends
        return marks.routes[begins] | np.eye(len(marks.routes), dtype=bool)[ends]

    def marked(self, marks: Marks, picked: Array, won: Array) -> Marks:
        """The new marks, after an episode on each of the edges `picked`. Some were `won`."""
        played = jax.nn.one_hot(picked, len(marks.success))
        tries = played.sum(0)
        rate, weight = won @ played / jnp.maximum(tries, 1), 1 - (1 - 1 / self.window) ** tries
        gain = weight * (rate - marks.success)
        progress = jnp.where(tries > 0, (marks.progress + jnp.abs(gain)) / 2, marks.progress)
        success = marks.success + gain

        passes = (self.states(marks) == STATES.index("open")) & (success >= self.threshold)
        into = passes & (self._ends[1] == np.arange(len(marks.routes))[:, None])  # [node, edge]
        best = (into * success).argmax(1)  # Two edges into one node may pass in the same round.
        learned = marks.learned | (passes & (best[self._ends[1]] == jnp.arange(len(passes))))
        routes = jnp.where(into.any(1, keepdims=True), self.ways(marks)[best], marks.routes)
        return Marks(success, progress, learned, routes)

    def check(self) -> None:
        if not isinstance(self.env.for_evaluation(), SubgoalKitchen) or self.joint:
            raise KitError("lgts needs env.name=subgoal-kitchen, and pairing.joint=false.")
        if self.player.view.env_name == "kitchen":
            raise KitError("The student must see its sub-goal. Set view=route-and-subgoal.")

    @cached_property
    def _ends(self) -> np.ndarray:
        """int[2, edge]: the node where each begins, and where it ends."""
        graph = self.env.graph
        return np.array([[graph.nodes.index(node) for node in edge] for edge in graph.edges]).T

    def _logged(self, marks: Marks, chances: Array) -> Metrics:
        columns = {"state": self.states(marks), "success": marks.success, "share": chances}
        return {
            f"{name} {before} -> {after}": values[number]
            for name, values in columns.items()
            for number, (before, after) in enumerate(self.env.graph.edges)
        }


def edge_states(run: Run) -> pd.DataFrame:
    """A row for each round and edge: `steps_learned`, `edge`, `state`, `success` and `share`."""
    if run.logs.filter(regex="^state .* -> ").empty:
        raise KitError("This run has no rounds of the curriculum lgts.")
    columns, logs = ["state", "success", "share"], run.logs.set_index("steps_learned")
    edges = {
        edge: pd.DataFrame({name: logs[f"{name} {edge}"] for name in columns})
        for edge in map(" -> ".join, graph_of(run.policy).edges)
    }
    table = pd.concat(edges, names=["edge"]).reset_index()
    return table.assign(state=[STATES[int(number)] for number in table["state"]])


def learned_path(run: Run) -> list[str]:
    """The way to `Delivered` that the student has learned."""
    learned = edge_states(run).query("state == 'learned'")["edge"].unique()
    before = dict(reversed(edge.split(" -> ")) for edge in learned)
    if GOAL not in before:
        raise KitError(
            f"No path has been learned up to {GOAL}. Reached: {', '.join(before) or 'nothing'}. "
            "Train for more steps, or add paths with smaller steps from there."
        )
    path = [GOAL]
    while before[path[0]] != START:
        path.insert(0, before[path[0]])
    return path


def following(policy: Policy, path: list[str]) -> Policy:
    """A policy with the same weights, which follows `path` when it is evaluated or watched."""
    graph_of(policy)  # It refuses a policy without sub-goals.
    env = EnvSettings(**policy.card.env.model_dump() | {"paths": Graph([path]).to_text()})
    return Policy(policy.card.model_copy(update={"env": env}), policy.params)


def graph_of(policy: Policy) -> Graph:
    """The graph that a policy was trained on."""
    if not isinstance(env := policy.env, SubgoalKitchen):
        raise KitError("This policy was not trained with sub-goals.")
    return env.graph
