"""A network for the grid view that learns to find its way, and looks from where its chef stands.

The planner is a value iteration network (Tamar et al., 2016). It is told neither what blocks the
way nor where to go: it learns the cost of crossing each kind of cell, and which cells are goals.
"""

from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from ocued_kit.challenge.centring import CODES, KINDS, Pose, codes, surroundings, watched_in
from ocued_kit.envs.contract import Observation
from ocued_kit.envs.kitchen.own_frame import TO_KITCHEN
from ocued_kit.models.network import NETWORKS, ActorCritic
from ocued_kit.models.patience import PatientNetwork
from ocued_kit.settings import Settings

FIRST_COST = 0.7  # Of floor, and at first of any cell. It halves the value of a goal behind it.
NO_WAY = 80.0  # A cost that leaves no value.
FAINT = 1e-6  # A goal of less value than this is as good as absent.
REACH = 11.0  # A cell that costs the partner less than this is one that it can get to.
COST_GAIN, GOAL_GAIN = 4.0, 20.0  # They let a few weights move far at the usual learning rate.


class PlannerSettings(Settings):
    """The `planner.*` settings."""

    goals: int = Field(12, ge=0, le=64)  # With 0, the network sees only the chef's surroundings.


class Planner(nn.Module):
    """How near each learned kind of goal is, and which way."""

    goals: int

    def setup(self) -> None:
        self.costs = self.param("costs", nn.initializers.zeros, (len(KINDS) + 1,))
        self.mixes = self.param("mixes", nn.initializers.zeros, (len(CODES), self.goals + 1))

    def cost(self, grid: Array) -> Array:
        """[..., height, width]: of crossing each cell. At first, a counter costs as floor does."""
        return FIRST_COST * jnp.exp(COST_GAIN * jnp.sum(furniture(grid) * self.costs, -1))

    def is_goal(self) -> Array:
        """[token, goal], from 0 to 1. At first each goal is the cells with one token."""
        first = np.eye(len(CODES))[:, np.arange(self.goals + 1) % len(CODES)]
        return nn.sigmoid(GOAL_GAIN * (2 * (first + self.mixes) - 1))

    def iterate(self, grid: Array) -> Array:
        """[env, cell, cell]: value iteration, to each cell as the goal. A value is `exp(-cost)`."""
        envs, height, width, _ = grid.shape
        cost, cells = self.cost(grid)[..., None], height * width
        arrived = jnp.where(jnp.eye(cells, dtype=bool), 0.0, NO_WAY).reshape(height, width, cells)

        def once(to_go: Array, _: None) -> tuple[Array, None]:
            wide = jnp.pad(to_go, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=NO_WAY)
            up_or_down = jnp.minimum(wide[:, :-2, 1:-1], wide[:, 2:, 1:-1])
            left_or_right = jnp.minimum(wide[:, 1:-1, :-2], wide[:, 1:-1, 2:])
            return jnp.minimum(arrived, cost + jnp.minimum(up_or_down, left_or_right)), None

        to_go = jnp.broadcast_to(arrived, (envs, *arrived.shape))
        return jax.lax.scan(once, to_go, length=height + width)[0].reshape(envs, cells, cells)

    def __call__(self, to_go: Array, pose: Pose) -> Array:
        """[time, env, agent, feature]: the goals' values after each move, and for the partner."""
        starts = jnp.concatenate([pose.me[..., None] + pose.strides, pose.other[..., None]], -1)
        to_go = to_go[jnp.arange(len(to_go))[:, None, None], starts]  # [..., 4 + 1, cell]
        values = jnp.exp(-to_go)
        shared = values * nn.sigmoid(3 * (REACH - to_go[..., 4:, :]))
        tokens = (pose.codes[..., None] == CODES).astype(float)  # [..., cell, token]
        worth = jnp.concatenate([values, shared], -2) @ tokens @ self.is_goal()
        # The last goal counts only in the cells that the partner can get to as well.
        worth = jnp.concatenate([worth[..., :5, :-1], worth[..., 5:, -1:]], -1)

        moves, theirs = jnp.split(worth, [4], -2)
        mine = moves.max(-2, keepdims=True)
        both = jnp.concatenate([mine, theirs], -2) + FAINT
        which_way, nearer = (moves / (mine + FAINT)) ** 2, mine / (mine + 2 * theirs + FAINT)
        exists, how_near = 1 - FAINT / both, 1 - jnp.log(both) / np.log(FAINT)
        return jax.lax.collapse(jnp.concatenate([which_way, nearer, exists, how_near], -2), 3)


def furniture(grid: Array) -> Array:
    """bool[..., kind + 1]: what never changes in a cell. Its furniture, and whether it has any."""
    token = codes(grid)[..., None] == CODES
    kinds = jnp.stack([token[..., kind].any(-1) for kind in KINDS], -1)
    return jnp.concatenate([kinds, kinds.any(-1, keepdims=True)], -1)


@NETWORKS.register("planner")
class PlannerNetwork(ActorCritic):
    """The usual actor and critic, on what the planner finds and what is around the chef."""

    planner: PlannerSettings = PlannerSettings()

    plans: ClassVar[bool] = True
    any_size: ClassVar[bool] = True
    needs_view: ClassVar[str] = "grid"
    without_muon: ClassVar = (*ActorCritic.without_muon, "actor_planner")

    def setup(self) -> None:
        self.actor_planner = Planner(self.planner.goals)

    def plan(self, grid: Array) -> Array:
        """From `[env, agent]` grids. It rests on the furniture alone, so one step's will do."""
        return self.actor_planner.iterate(grid[:, 0])

    def __call__(self, memory: Any, observation: Observation) -> tuple[Any, Array, Array | None]:
        grid = observation.own
        plan = self.plan(grid[0]) if observation.plan is None else observation.plan

        def features(grid: Array) -> Array:
            pose = Pose.of(grid)
            ways = [self.actor_planner(plan, pose)] if self.planner.goals else []
            news = [watched_in(pose)] if isinstance(self, PatientNetwork) else []
            return jnp.concatenate([surroundings(pose), *ways, *news], -1)

        own, other = jax.tree.map(features, (grid, observation.other))
        memory, logits, values = super().__call__(memory, observation.replace(own=own, other=other))
        # The head chooses among ahead, back, right and left. Turn them into the plain actions.
        turn = jnp.asarray(np.eye(self.actions)[TO_KITCHEN], float)[Pose.of(grid).facing]
        return memory, jnp.sum(logits[..., None] * turn, -2), values


@NETWORKS.register("patient-planner")
class PatientPlanner(PlannerNetwork, PatientNetwork):
    """The planner, which also remembers how long a few things on the grid have stayed the same."""

    grows_from: ClassVar = ("planner",)
