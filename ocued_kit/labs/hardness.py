"""Ways to make any task harder, one at a time (after MDP Playground, Rajan et al., 2021).

Each is a wrapper with one amount. The ranks put them in that package's order: a reward is
delayed, made sparse, made noisy, scaled and shifted.
"""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from ocued_kit.envs.contract import Outcome
from ocued_kit.envs.wrappers import WRAPPERS, EnvWrapper, ViewWrapper
from ocued_kit.errors import KitError

__all__ = [
    "ActionNoise",
    "ImageFlip",
    "ImageShift",
    "ImageTurn",
    "IrrelevantFeatures",
    "RewardDelay",
    "RewardEveryNSteps",
    "RewardNoise",
    "RewardScale",
    "RewardShift",
    "StickyActions",
]

Chance = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, le=1000)]


def delayed(queue: Array, reward: Array, done: Array) -> tuple[Array, Array]:
    """Add `reward` to a queue, [delay, ...], and pay its oldest reward, or when `done` all."""
    queue = jnp.concatenate([queue, reward[None]])
    return queue[1:], jnp.where(done, queue.sum(0), queue[0])


def scaled(outcome: Outcome, factor: Any) -> Outcome:
    """The outcome with its taught and its shaped reward multiplied by `factor`."""
    return outcome.replace(taught=factor * outcome.taught, shaped=factor * outcome.shaped)


@WRAPPERS.register("reward_delay")
class RewardDelay(EnvWrapper):
    """Every reward comes this many steps late. An episode's last step pays what is left."""

    allowed, rank = Count, 1

    def blank_memory(self) -> Array:
        return jnp.zeros((self.amount, 1 + self.agents))

    def after(self, key: Array, memory: Array, outcome: Outcome) -> tuple[Array, Outcome]:
        queue, paid = delayed(memory, jnp.append(outcome.taught, outcome.shaped), outcome.done)
        return queue, outcome.replace(taught=paid[0], shaped=paid[1:])


@WRAPPERS.register("reward_every_n_steps")
class RewardEveryNSteps(EnvWrapper):
    """Sparsity: only every n-th step's reward is paid, and the others are lost."""

    allowed, rank = Annotated[int, Field(ge=1, le=1_000_000)], 2

    def blank_memory(self) -> Array:
        return jnp.int32(0)

    def after(self, key: Array, memory: Array, outcome: Outcome) -> tuple[Array, Outcome]:
        return memory + 1, scaled(outcome, (memory + 1) % self.amount == 0)


@WRAPPERS.register("reward_noise")
class RewardNoise(EnvWrapper):
    """Normal noise of this standard deviation is added to the team's reward at every step."""

    allowed, rank = Annotated[float, Field(ge=0)], 3

    def after(self, key: Array, memory: None, outcome: Outcome) -> tuple[None, Outcome]:
        return memory, outcome.replace(taught=outcome.taught + self.amount * jax.random.normal(key))


@WRAPPERS.register("reward_scale")
class RewardScale(EnvWrapper):
    """Every reward is multiplied by this. Below 0, the learner works against the task."""

    rank = 4

    def after(self, key: Array, memory: None, outcome: Outcome) -> tuple[None, Outcome]:
        return memory, scaled(outcome, self.amount)


@WRAPPERS.register("reward_shift")
class RewardShift(EnvWrapper):
    """This is added to the team's reward at every step."""

    rank = 5

    def after(self, key: Array, memory: None, outcome: Outcome) -> tuple[None, Outcome]:
        return memory, outcome.replace(taught=outcome.taught + self.amount)


@WRAPPERS.register("sticky_actions")
class StickyActions(EnvWrapper):
    """With this chance an agent does what it last did, whatever it chose (Machado et al., 2018)."""

    allowed, rank = Chance, 6

    def blank_memory(self) -> Array:
        return jnp.full(self.agents, -1, jnp.int32)

    def before(self, key: Array, memory: Array, actions: Array) -> tuple[Array, Array]:
        sticks = jax.random.bernoulli(key, self.amount, actions.shape) & (memory >= 0)
        taken = jnp.where(sticks, memory, actions)
        return taken, taken


@WRAPPERS.register("action_noise")
class ActionNoise(EnvWrapper):
    """With this chance an agent's action is replaced by one of the others."""

    allowed, rank = Chance, 7

    def before(self, key: Array, memory: None, actions: Array) -> tuple[None, Array]:
        slip_key, other_key = jax.random.split(key)
        slips = jax.random.bernoulli(slip_key, self.amount, actions.shape)
        offset = jax.random.randint(other_key, actions.shape, 1, self.actions)
        return memory, (actions + slips * offset) % self.actions


class ImageWrapper(ViewWrapper):
    """Moves the cells of every picture in a view, anew at each step. Actions stay as they are."""

    def moved(self, key: Array, picture: Array) -> Array:
        """One picture after the move, [height, width, channel]."""
        raise NotImplementedError

    def change(self, key: Array, observation: Any) -> Any:
        if not self.amount:
            return observation
        if not any(jnp.ndim(part) == 3 for part in jax.tree.leaves(observation)):
            message = "Image wrappers need a view with a picture: try local, grid or ahead."
            raise KitError(message, keys=["view"])
        return jax.tree.map(lambda x: self.moved(key, x) if jnp.ndim(x) == 3 else x, observation)


@WRAPPERS.register("image_shift")
class ImageShift(ImageWrapper):
    """The picture gets a blank border this wide, and lies anywhere inside it."""

    allowed, rank = Annotated[int, Field(ge=0, le=32)], 8

    def moved(self, key: Array, picture: Array) -> Array:
        (height, width, channels), room = picture.shape, 2 * self.amount
        blank = jnp.zeros((height + room, width + room, channels), picture.dtype)
        row, column = jax.random.randint(key, (2,), 0, room + 1)
        return jax.lax.dynamic_update_slice(blank, picture, (row, column, 0))


@WRAPPERS.register("image_turn")
class ImageTurn(ImageWrapper):
    """The picture is padded to a square, and turned by 0 to 3 quarters."""

    allowed, rank = bool, 9

    def moved(self, key: Array, picture: Array) -> Array:
        height, width, _ = picture.shape
        side = max(height, width)
        square = jnp.pad(picture, [(0, side - height), (0, side - width), (0, 0)])
        turns = [jnp.rot90(square, quarters) for quarters in range(4)]
        return jax.lax.select_n(jax.random.randint(key, (), 0, 4), *turns)


@WRAPPERS.register("image_flip")
class ImageFlip(ImageWrapper):
    """Half of the time the picture is mirrored: left to right, or as often top to bottom."""

    allowed, rank = bool, 10

    def moved(self, key: Array, picture: Array) -> Array:
        choices = picture, picture, picture[:, ::-1], picture[::-1]
        return jax.lax.select_n(jax.random.randint(key, (), 0, 4), *choices)


@WRAPPERS.register("irrelevant_features")
class IrrelevantFeatures(ViewWrapper):
    """This many coin flips are shown beside the view, fresh at every step."""

    allowed, rank = Count, 11

    def change(self, key: Array, observation: Any) -> Any:
        if not self.amount:
            return observation
        return observation, jax.random.bernoulli(key, 0.5, (self.amount,)).astype(float)
