"""The solutions with which a student who is stuck can go on. The notebooks show the same code."""

import jax
import jax.numpy as jnp
import optax

from ocued_kit import runners
from ocued_kit.envs import take

# Notebook 2.


def sample_levels(env, key, count):
    keys = jax.random.split(key, count)
    return jax.vmap(env.random_level)(keys)


def dr_round(runner, state):
    key, level_key, play_key = jax.random.split(state.key, 3)
    levels = runner.new_levels(level_key)
    student, rollout, losses = runner.play_and_learn(play_key, state.student, levels)
    state = state.replace(key=key, student=student)
    return state, runners.Round(rollout, losses)


# Notebook 3.


def replay_chances(scores, staleness, beta, rho):
    ranks = 1 + jnp.argsort(jnp.argsort(-scores))
    weights = ranks ** (-1 / beta)
    by_score = weights / weights.sum()
    by_staleness = staleness / staleness.sum()
    return (1 - rho) * by_score + rho * by_staleness


def plr_round(runner, state):
    key, coin_key, level_key, play_key = jax.random.split(state.key, 4)

    def replay():
        buffer, levels, _ = runner.draw(level_key, state.buffer)
        student, rollout, losses = runner.play_and_learn(play_key, state.student, levels)
        return buffer, student, rollout, losses

    def explore():
        levels = runner.new_levels(level_key)
        rollout = runner.play(play_key, levels, runner.seats(state.student))
        return state.buffer, state.student, rollout, None

    replays = runner.replays(coin_key, state.buffer)
    buffer, student, rollout, losses = runners.either(replays, replay, explore)
    buffer, scores = runner.offer(buffer, state.student, rollout)
    state = state.replace(key=key, student=student, buffer=buffer)
    return state, runners.Round(rollout, losses, scores, replayed=replays)


def positive_value_loss(advantages):
    return jnp.maximum(advantages, 0).mean(axis=(0, 2))


# Notebook 4.


def edit(env, key, parents, k):
    keys = jax.random.split(key, len(parents.cells))
    return jax.vmap(lambda key, parent: env.mutate(key, parent, k))(keys, parents)


def select(child_scores, buffer_scores, chances):
    order = jnp.argsort(-child_scores)
    slots = jnp.argsort(chances)[: len(order)]
    wins = child_scores[order] >= buffer_scores[slots]
    enters = jnp.cumsum(~wins) == 0
    return order, slots, enters


def soup_test(scores, soups, last_scores):
    return jnp.where((soups > 0) | (last_scores > 0), scores, 0.0)


def accel_round(runner, state):
    key, coin_key, level_key, learn_key, edit_key, play_key = jax.random.split(state.key, 6)

    def replay():
        buffer, levels, slots = runner.draw(level_key, state.buffer)
        student, rollout, losses = runner.play_and_learn(learn_key, state.student, levels)
        buffer, scores = runner.offer(buffer, state.student, rollout)
        children, edits = runner.children(edit_key, levels, scores, state.buffer.edits[slots])
        happened = runners.Round(rollout, losses, scores, state.buffer.edits[slots])
        return student, buffer, children, edits, happened

    def explore():
        levels = runner.new_levels(level_key)
        return state.student, state.buffer, levels, jnp.zeros(runner.envs, int), None

    replays = runner.replays(coin_key, state.buffer)
    student, buffer, candidates, edits, happened = runners.either(replays, replay, explore)
    rollout = runner.play(play_key, candidates, runner.seats(student))
    buffer, _ = runner.offer(buffer, student, rollout, edits)
    state = state.replace(key=key, student=student, buffer=buffer)
    return state, happened.replace(replayed=replays, other_steps=rollout.steps)


# Notebook 5.


def regret(antagonist, protagonist):
    best = antagonist.max(axis=1)
    mean = protagonist.mean(axis=1)
    return jnp.maximum(best - mean, 0)


def paired_round(runner, state):
    key, design_key, own_key, other_key, teach_key = jax.random.split(state.key, 5)
    designing, levels = runner.build(design_key, state.teacher)
    protagonist, own, losses = runner.play_and_learn(own_key, state.student, levels)
    antagonist, other, _ = runner.play_and_learn(other_key, state.antagonist, levels)
    reward = runner.regret(state, antagonist=other, protagonist=own)
    teacher, _ = runner.teach(teach_key, state.teacher, designing, reward, state.student)
    state = state.replace(key=key, student=protagonist, antagonist=antagonist, teacher=teacher)
    return state, runners.Round(own, losses, reward)


def relative_regret(first, second):
    better, worse = jnp.maximum(first, second), jnp.minimum(first, second)
    share = jnp.where(better > 0, (better - worse) / better, 0.0)
    return share**2


# Notebook 6.


def variation(returns, shaped):
    earned = returns + shaped
    return (jnp.var(earned, axis=0) + 1) / (jnp.mean(earned, axis=0) + 3) ** 2


# Notebook 13.


def discounted(rewards, done, discount):
    def backwards(later, step):
        reward, ends = step
        now = reward + discount * jnp.where(ends, 0.0, later)
        return now, now

    _, returns = jax.lax.scan(backwards, 0.0, (rewards, done), reverse=True)
    return returns


def gae(rewards, values, next_values, done, discount, lam):
    errors = rewards + discount * next_values - values
    return discounted(errors, done, discount * lam)


def for_all(function, rewards, values, next_values, done):
    for_chefs = jax.vmap(function, in_axes=(1, 1, 1, None), out_axes=1)
    for_games = jax.vmap(for_chefs, in_axes=1, out_axes=1)
    return for_games(rewards, values, next_values, done)


def clipped_loss(log_probs, old_log_probs, advantages, epsilon):
    ratios = jnp.exp(log_probs - old_log_probs)
    clipped = jnp.clip(ratios, 1 - epsilon, 1 + epsilon)
    return -jnp.minimum(ratios * advantages, clipped * advantages).mean()


def improve(key, loss, optimiser, weights, moments, batch, count):
    def descend(carry, games):
        weights, moments = carry
        minibatch = jax.tree.map(lambda array: array[:, games], batch)
        gradient = jax.grad(loss)(weights, minibatch)
        change, moments = optimiser.update(gradient, moments, weights)
        weights = optax.apply_updates(weights, change)
        return (weights, moments), None

    number_of_games = jax.tree.leaves(batch)[0].shape[1]
    order = jax.random.permutation(key, number_of_games)
    (weights, moments), _ = jax.lax.scan(descend, (weights, moments), order.reshape(count, -1))
    return weights, moments


# Notebook 14.


def score(advantages, values, soups, last_scores):
    error = jnp.sqrt(jnp.mean(advantages**2, axis=(0, 2)))
    expected = jnp.maximum(jnp.mean(values, axis=(0, 2)), 0)
    is_possible = (soups.sum(axis=0) > 0) | (last_scores > 0)
    return jnp.where(is_possible, error / (expected + 0.02), 0.0)


def chances(buffer, beta, rho):
    filled = buffer["scores"] > -jnp.inf

    def shares(amounts):
        amounts = jnp.where(filled, amounts, 0.0)
        amounts = jnp.where(amounts.sum() > 0, amounts, filled)
        return amounts / jnp.maximum(amounts.sum(), 1e-9)

    ranks = 1 + jnp.argsort(jnp.argsort(-buffer["scores"]))
    by_score = shares(ranks ** (-1 / beta))
    by_staleness = shares(buffer["draws"] - buffer["last_drawn"])
    return (1 - rho) * by_score + rho * by_staleness


def draw(key, buffer, p, count):
    slots = jax.random.choice(key, len(p), (count,), p=p)
    draws = buffer["draws"] + count
    last_drawn = buffer["last_drawn"].at[slots].set(draws)
    return buffer | {"draws": draws, "last_drawn": last_drawn}, slots


def admit(buffer, p, levels, scores):
    order = jnp.argsort(-scores)
    slots = jnp.argsort(p)[: len(order)]
    wins = scores[order] >= buffer["scores"][slots]
    slots = jnp.where(jnp.cumsum(~wins) == 0, slots, len(p))  # JAX ignores a write past the end.

    def write(old, new):
        return old.at[slots].set(new[order])

    return buffer | {
        "levels": jax.tree.map(write, buffer["levels"], levels),
        "scores": write(buffer["scores"], scores),
        "last_drawn": buffer["last_drawn"].at[slots].set(buffer["draws"]),
    }


def robust_plr(runner, state, beta=1.0, rho=0.5, least_fill=0.2, replay_chance=0.5):
    key, coin_key, level_key, play_key = jax.random.split(state.key, 4)
    buffer, student = state.extra, state.student
    p = chances(buffer, beta, rho)

    def judge(rollout, last_scores):
        trial = runner.trial(student, rollout)
        return score(trial.advantage, trial.value, trial.env_reward, last_scores)

    def replay():
        drawn, slots = draw(level_key, buffer, p, runner.envs)
        levels = take(buffer["levels"], slots)
        learned, rollout, losses = runner.play_and_learn(play_key, student, levels)
        scores = buffer["scores"].at[slots].set(judge(rollout, buffer["scores"][slots]))
        return drawn | {"scores": scores}, learned, rollout, losses

    def explore():
        levels = jax.vmap(runner.env.random_level)(jax.random.split(level_key, runner.envs))
        rollout = runner.play(play_key, levels, runner.seats(student))
        scores = judge(rollout, jnp.zeros(runner.envs))
        return admit(buffer, p, levels, scores), student, rollout, None

    is_ready = jnp.mean(buffer["scores"] > -jnp.inf) >= least_fill
    replays = is_ready & jax.random.bernoulli(coin_key, replay_chance)
    new_buffer, new_student, rollout, losses = runners.either(replays, replay, explore)
    state = state.replace(key=key, student=new_student, extra=new_buffer)
    return state, runners.Round(rollout, losses, replayed=replays)
