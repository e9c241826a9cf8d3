"""Playing many games at once. Training, evaluation and replays all go through `rollout`."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from ocued_kit.envs.contract import Decision, Environment, Observation, Outcome, Player
from ocued_kit.envs.stacks import take, where
from ocued_kit.envs.wrappers import ViewWrapper, bare
from ocued_kit.errors import KitError
from ocued_kit.learning.parallel import skip_unless, spread
from ocued_kit.models.building import refuse_joint


class Seat(struct.PyTreeNode):
    """A player, and the agents that it plays. In self-play, one seat plays them all."""

    player: Player
    agents: Array  # int[env, agent]: it may be a different agent in each game.
    learns: bool = struct.field(pytree_node=False, default=False)  # Keep its trajectory.


def self_play(env: Environment, player: Player, games: int, learns: bool = False) -> list[Seat]:
    """One player for every agent."""
    return [Seat(player, jnp.tile(jnp.arange(env.agents), (games, 1)), learns)]


def side_by_side(player: Player, partner: Player, agent: Array, learns: bool = False) -> list[Seat]:
    """`player` is `agent`, int[env], and `partner` is the other."""
    refuse_joint(player, partner)
    return [Seat(player, agent[:, None], learns), Seat(partner, 1 - agent[:, None])]


class Pairing(struct.PyTreeNode):
    """A level and the traits of a partner. A stack of them goes wherever one of levels does."""

    level: Any
    traits: Any


def level_of(task: Any) -> Any:
    """The level, with or without a partner."""
    return task.level if isinstance(task, Pairing) else task


class Episodes(struct.PyTreeNode):
    """A batch of episodes in progress. Arrays begin `[env]`; lists go by seat."""

    state: Any
    first: Array  # bool: the episode has not had a step yet.
    episode_return: Array  # Its return so far.
    memories: list[Any]


class Trajectory(struct.PyTreeNode):
    """What a learning seat saw and did. Arrays begin `[time, env, agent]`."""

    observation: Observation
    decision: Decision  # Its action is the policy's, before the view made it the environment's.
    next_value: Any  # Of the state that the step led to; 0 after a true end.
    memory: Any = None  # [env, agent]: before the first step.
    agents: Any = None  # [env, agent]
    team_actions: Any = None  # [time, env, every agent]: in the environment's own numbering.

    @property
    def partner_action(self) -> Array:
        """[time, env, agent]: what the other of two agents did, in the environment's numbering."""
        if (count := self.team_actions.shape[2]) != 2:
            raise KitError(f"partner_action needs an environment of two agents, not {count}.")
        return jnp.take_along_axis(self.team_actions, 1 - self.agents[None], axis=2)

    def of_envs(self, picked: Any) -> "Trajectory":
        """The trajectory of some envs, with its time axis whole so that memory can be replayed."""
        timed = jax.tree.map(lambda x: x[:, picked], self.replace(memory=None, agents=None))
        memory, agents = spread(take((self.memory, self.agents), picked))
        return spread(timed, axis=1).replace(memory=memory, agents=agents)


class Rollout(struct.PyTreeNode):
    """What happened. Arrays begin `[time, env]`. Under `jit`, parts never read cost nothing."""

    state: Any  # After each step, before any reset, and without any wrapper's.
    actions: Array  # [time, env, agent]: the environment's actions, as chosen.
    outcome: Outcome
    episode_return: Array  # The return so far, which is the episode's return where `outcome.done`.
    trajectories: list[Trajectory | None]  # By seat.
    levels: Any = None  # [env]

    @property
    def learner(self) -> Trajectory:
        """The trajectory of the first seat that learns."""
        kept = [trajectory for trajectory in self.trajectories if trajectory is not None]
        assert kept, "Only a seat with learns=True keeps its trajectory."
        return kept[0]

    @property
    def steps(self) -> int:
        """How many steps were played, in all envs together."""
        return self.episode_return.size

    def of_envs(self, picked: Any) -> "Rollout":
        """What happened in some of the envs."""
        timed = jax.tree.map(lambda x: x[:, picked], self.replace(trajectories=[], levels=None))
        trajectories = [kept and kept.of_envs(picked) for kept in self.trajectories]
        return timed.replace(trajectories=trajectories, levels=take(self.levels, picked))

    def mean_over_episodes(self, values: Array) -> Array:
        """[env]: the mean of `values`, [time, env], over the steps that ended an episode."""
        done = self.outcome.done
        return jnp.sum(values * done, axis=0) / jnp.maximum(done.sum(0), 1)

    def returns(self) -> Array:
        """[env]: the mean return of the episodes that ended."""
        return self.mean_over_episodes(self.episode_return)


def prepare(levels: Any, seats: Sequence[Seat]) -> list[Any]:
    """Each seat's contexts. Seats with the same view share the work."""
    views, levels = [seat.player.view for seat in seats], spread(level_of(levels))
    prepared = {view: jax.vmap(view.prepare)(levels) for view in dict.fromkeys(views)}
    return [prepared[view] for view in views]


def start(env: Environment, key: Array, levels: Any, seats: Sequence[Seat]) -> Episodes:
    """A new game on each level."""
    count = len(seats[0].agents)
    state = jax.vmap(env.reset)(jax.random.split(key, count), level_of(levels))
    memories = [seat.player.blank_memory(seat.agents.shape) for seat in seats]
    return Episodes(state, jnp.ones(count, bool), jnp.zeros(count), memories)


def rollout(
    env: Environment,
    key: Array,
    levels: Any,
    contexts: Sequence[Any],
    seats: Sequence[Seat],
    games: Episodes,
    steps: int,
) -> tuple[Episodes, Rollout]:
    """Play `steps` more steps. An episode that ends starts again on the same level."""
    count = len(games.first)
    seats = [_planned(seat, context, games) for seat, context in zip(seats, contexts, strict=True)]

    def step(games: Episodes, keys: Array) -> tuple[Episodes, Rollout]:
        step_key, reset_key, *seat_keys = keys
        games = spread(games)
        now = bare(games.state)
        memories, kept = [], []
        actions = jnp.zeros((count, env.agents), jnp.int32)
        for index, seat in enumerate(seats):
            traits = levels.traits if isinstance(levels, Pairing) and not seat.learns else None
            moment = now, games.first, games.memories[index]
            memory, observation, decision = decide(
                seat_keys[index], seat, contexts[index], *moment, traits
            )
            actions += env_actions(env, seat, now, decision)
            memories.append(memory)
            kept.append(Trajectory(observation, decision, None, memory) if seat.learns else None)

        state, outcome = jax.vmap(env.step)(jax.random.split(step_key, count), games.state, actions)
        so_far, done = games.episode_return + outcome.reward, outcome.done
        state_next = _restarted(env, reset_key, levels, state, done)
        following = Episodes(state_next, done, jnp.where(done, 0.0, so_far), memories)
        return following, Rollout(bare(state), actions, outcome, so_far, kept)

    end, played = jax.lax.scan(step, games, jax.random.split(key, (steps, 2 + len(seats))))

    for index, (seat, kept) in enumerate(zip(seats, played.trajectories, strict=True)):
        if kept is not None:
            last = bare(end.state), end.memories[index]
            next_value = _next_values(seat, contexts[index], played, kept, last)
            played.trajectories[index] = kept.replace(
                next_value=next_value,
                memory=games.memories[index],
                agents=seat.agents,
                team_actions=played.actions,
            )
    return end, played.replace(levels=levels)


def play(
    env: Environment, key: Array, levels: Any, seats: Sequence[Seat], steps: int | None = None
) -> Rollout:
    """Play each level from the start for `steps` steps, by default one time limit."""
    start_key, play_key = jax.random.split(key)
    games, steps = start(env, start_key, levels, seats), steps or env.time_limit
    return rollout(env, play_key, levels, prepare(levels, seats), seats, games, steps)[1]


def join(stretches: Rollout) -> Rollout:
    """Rollouts that followed one another, stacked on a leading axis, as one long rollout."""
    whole = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), stretches.replace(levels=None))
    for index, kept in enumerate(stretches.trajectories):
        if kept is not None:
            memory, agents = take((kept.memory, kept.agents), 0)
            joined = whole.trajectories[index]
            whole.trajectories[index] = joined.replace(memory=memory, agents=agents)
    return whole.replace(levels=take(stretches.levels, 0))


def decide(
    key: Array, seat: Seat, context: Any, state: Any, first: Array, memory: Any, traits: Any = None
) -> tuple[Any, Observation, Decision]:
    """One seat's turn in each game: its new memory, what it saw, and what it chose."""
    seen = seat.player.perceived(memory, context, state, seat.agents)
    observation = look(seat, context, seen, first, key).replace(traits=traits)
    memory, decision = seat.player.act(key, memory, observation)
    return memory, observation, decision


def look(
    seat: Seat, context: Any, state: Any, first: Array, key: Array | None = None
) -> Observation:
    """What a seat's agents see in each game. Only a wrapped view has a use for `key`."""
    view = seat.player.view

    def for_each(function: Any, agents: Array, *keys: Array) -> Any:
        axes = (None, None, 0, *[0] * len(keys))
        return jax.vmap(jax.vmap(function, axes))(context, state, agents, *keys)

    def seen(agents: Array, whose: int) -> Any:
        if key is None or not isinstance(view, ViewWrapper):
            return for_each(view.observe, agents)
        keys = jax.random.split(jax.random.fold_in(key, 2**31 + whose), agents.shape)
        return for_each(view.observe, agents, keys)

    needs_other = seat.learns and seat.player.sees_other
    return Observation(
        own=seen(seat.agents, 0),
        first=jnp.broadcast_to(first[:, None], seat.agents.shape),
        legal=for_each(view.legal, seat.agents),
        other=seen(1 - seat.agents, 1) if needs_other else None,
    )


def _planned(seat: Seat, context: Any, games: Episodes) -> Seat:
    """Weights and levels are fixed in a rollout, so a network plans once and not at every step."""
    if not seat.player.plans:
        return seat
    observation = look(seat, context, bare(games.state), games.first)
    return seat.replace(player=seat.player.with_plan(observation))


def env_actions(env: Environment, seat: Seat, state: Any, decision: Decision) -> Array:
    """[env, agent]: the seat's actions in its agents' places, and 0 in the others."""
    translate = jax.vmap(jax.vmap(seat.player.view.to_env_action, (None, 0, 0)))
    action = translate(state, seat.agents, decision.action)
    if decision.instead is not None:
        action = jnp.where(decision.instead < 0, action, decision.instead)
    places = seat.agents[..., None] == jnp.arange(env.agents)
    return jnp.sum(action[..., None] * places, axis=1)


def _next_values(seat: Seat, context: Any, played: Rollout, kept: Trajectory, last: Any) -> Array:
    """[time, env, agent]: the value of the state that each step led to, and 0 after a true end.

    The next step has recorded it, unless play was cut short: by the rollout's `last` state and
    memory, or by a time limit that the view gave no warning of. There the critic is asked again.
    `kept.memory` is still that after each step.
    """
    done, time = played.outcome.done, jnp.arange(len(played.actions))[:, None]
    recorded = jnp.where(done[..., None], 0.0, jnp.roll(kept.decision.value, -1, 0))
    unfinished = (time == time[-1]) & ~done

    def ask(cut: Array, values: Array, state: Any, memory: Any) -> Array:
        key = jax.random.key(0)
        observation = look(seat, context, state, jnp.zeros_like(done[0]), key)
        return jnp.where(cut[..., None], seat.player.act(key, memory, observation)[1].value, values)

    if seat.player.view.shows_clock:
        return ask(unfinished, recorded, *last)

    def ask_earliest(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        cuts, values = carry
        when = cuts.any(1).argmax()
        moment = take((played.state, kept.memory), when)
        return cuts & (time > when), ask(cuts & (time == when), values, *moment)

    cuts = unfinished | played.outcome.truncated  # Most often all at one step, so one pass.
    return jax.lax.while_loop(lambda left: left[0].any(), ask_earliest, (cuts, recorded))[1]


def _restarted(env: Environment, key: Array, levels: Any, state: Any, done: Array) -> Any:
    def reset_finished() -> Any:
        fresh = jax.vmap(env.reset)(jax.random.split(key, len(done)), level_of(levels))
        return jax.vmap(where)(done, fresh, state)

    return skip_unless(done.any(), reset_finished, state)
