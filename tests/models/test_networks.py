"""The paper's networks and their parts, each against something independent."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import KEY

import ocued_kit as ok
from ocued_kit.envs.contract import Observation
from ocued_kit.envs.stacks import take
from ocued_kit.experiment.plan import make_plan
from ocued_kit.models import convolution, recurrent
from ocued_kit.models.building import initial_params, observation_shape
from ocued_kit.models.network import ActorCritic
from ocued_kit.models.recurrent import Core
from ocued_kit.models.s5 import S5, StateSpace, hippo
from ocued_kit.models.settings import NetworkSettings
from ocued_kit.models.softmoe import SoftMoE

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def count(params, owner=""):
    own = {name: layer for name, layer in params.items() if name.startswith(owner)}
    return sum(leaf.size for leaf in jax.tree.leaves(own))


@pytest.mark.parametrize(
    ("network", "actor", "critic"),
    [("lstm", 197_254, 204_417), ("s5", 193_670, 200_833), ("softmoe_lstm", 316_102, 323_265)],
)
def test_the_papers_networks_have_the_originals_parameter_counts(network, actor, critic):
    runner = make_plan(f"baseline_dr_{network}", {}).runner(1)
    params = jax.eval_shape(runner.init, KEY).student.player.params
    assert (count(params, "actor"), count(params, "critic")) == (actor, critic)


def test_the_papers_teacher_is_convolutions_an_embedding_and_one_lstm_with_two_heads():
    runner = make_plan("baseline_pop_paired_lstm", {}).runner(1)
    params = jax.eval_shape(runner.init, KEY).teacher.player.params
    convolutions = (9 * 6 + 1) * 32 + (9 * 32 + 1) * 64 + (9 * 64 + 1) * 32
    memory = 4 * 64 * (54 * 32 + 1 + 10 + 50 + 64 + 1)  # The 1 is the counters asked for.
    assert count(params) == convolutions + 26 * 10 + memory + 65 * 54 + 65


def test_minimaxs_maze_network_has_its_layers(shared):
    runner = make_plan(shared / "ogc_configs/maze_dr.json", {}).runner(1)
    params = jax.eval_shape(runner.init, KEY).student.player.params
    memory = 4 * 256 * (9 * 16 + 5 + 256 + 1)
    assert count(params) == 28 * 16 + 4 * 5 + memory + 2 * 257 * 32 + 33 * 7 + 33


@pytest.mark.parametrize(
    ("size", "side", "padding"),
    [((6, 9), 3, "same"), ((5, 5), 3, "same"), ((5, 8), 3, "valid"), ((1, 1), 1, "same")],
)
def test_convolving_by_frequency_gives_xlas_values_and_gradients(size, side, padding, monkeypatch):
    monkeypatch.setattr(convolution, "CHUNK", 10)  # Three chunks of two steps.
    pictures = normal(6, 5, *size, 3)
    layers = [(normal(side, side, 3, 4), normal(4)), (normal(side, side, 4, 2), normal(2))]

    def results(way):
        output, pull_back = jax.vjp(lambda layers: way(pictures, layers, padding), layers)
        return output, pull_back(jnp.cos(jnp.arange(output.size)).reshape(output.shape))

    ours, xlas = (jax.jit(results, static_argnums=0)(way) for way in WAYS)
    for first, second in zip(jax.tree.leaves(ours), jax.tree.leaves(xlas), strict=True):
        assert np.any(second)
        np.testing.assert_allclose(first, second, atol=1e-3)


WAYS = convolution.by_frequency, convolution.directly


def test_the_quick_lstm_gives_flaxs_values_and_gradients_across_episode_ends():
    core = nn.scan(Core, variable_broadcast="params", split_rngs={"params": False})("lstm", 4)
    memory, x, first = (normal(3, 2, 4), normal(3, 2, 4)), normal(7, 3, 2, 5), normal(7, 3, 2) > 0.7
    like = jax.eval_shape(core.init, KEY, memory, (x, first))["params"]["cell"]
    params = jax.tree.map(lambda leaf: normal(*leaf.shape), like)

    def flaxs(params, memory, x, first):
        return core.apply({"params": {"cell": params}}, memory, (x, first))

    def with_gradients(unroll):
        results, pull_back = jax.vjp(lambda *given: unroll(*given, first), params, memory, x)
        return results, pull_back(jax.tree.map(jnp.cos, results))

    both = jax.jit(lambda: (with_gradients(recurrent.lstm), with_gradients(flaxs)))()
    assert first[0].any() and first[1:].any()
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-5), *both)


@pytest.mark.always
def test_softmoe_matches_a_plain_loop():
    layer, tokens = SoftMoE(experts=2, slots=3, width=4), normal(7, 5)
    params = {"router": normal(5, 2, 3), "kernel": normal(2, 5, 4), "bias": normal(2, 1, 4)}
    liking = np.exp(np.einsum("tf,fes->tes", tokens, params["router"]))
    expected = np.zeros((7, 4))
    for expert, slot in np.ndindex(2, 3):
        own = liking[:, expert, slot]
        answer = own / own.sum() @ tokens @ params["kernel"][expert] + params["bias"][expert]
        expected += (own / liking.sum((1, 2)))[:, None] * answer
    found = jax.jit(layer.apply)({"params": params}, np.stack([0 * tokens, tokens])[None])
    np.testing.assert_allclose(found[0, 1], expected, atol=1e-4)


FIRST = np.zeros((9, 3, 2), bool)
FIRST[0, 0] = FIRST[4, 0] = FIRST[5, 0] = FIRST[8, 1] = True  # Env 2 has no start at all.


@pytest.mark.always
def test_the_state_space_matches_its_equations_step_by_step():
    system, u, state = StateSpace(blocks=2), normal(9, 3, 2, 8), normal(3, 2, 4) * (1 + 2j)
    variables = jax.jit(system.init)(KEY, state, u, FIRST)
    last, y = jax.jit(system.apply)(variables, state, u, FIRST)
    params = jax.device_get(variables["params"])
    eigenvalue, b, c = (params[name][0] + 1j * params[name][1] for name in ("eigenvalues", *"BC"))
    step = np.exp(params["log_step"])
    assert step.min() >= 0.001 and step.max() <= 0.1
    for t in range(9):
        held = np.exp(eigenvalue * step)
        state = held * state * ~FIRST[t, ..., None] + (held - 1) / eigenvalue * (u[t] @ b)
        np.testing.assert_allclose(y[t], 2 * (state @ c.T).real + params["D"] * u[t], atol=1e-4)
    np.testing.assert_allclose(last, state, atol=1e-4)


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_s5s_parallel_scan_equals_its_stepwise_form_across_episode_ends(norm):
    core = S5(NetworkSettings(memory="s5", memory_size=8, s5_norm=norm))
    x, memory = normal(9, 3, 2, 5), normal(3, 2, 2, 4) * (1 - 1j)
    params, apply = jax.jit(core.init)(KEY, memory, x, FIRST), jax.jit(core.apply)
    last, at_once = apply(params, memory, x, FIRST)
    assert np.allclose(at_once.std(-1), 1, atol=1e-3) == (norm == "post")
    for t in range(9):
        memory, one = apply(params, memory, x[t : t + 1], FIRST[t : t + 1])
        np.testing.assert_allclose(one[0], at_once[t], atol=1e-4)
    np.testing.assert_allclose(memory, last, atol=1e-4)


def test_s5_starts_from_the_eigenvalues_of_the_normal_part_of_hippo():
    n, k = np.indices((4, 4))
    legs = -np.sqrt((2 * n + 1) * (2 * k + 1)) * (n > k) - (n + 1) * (n == k)
    normal_part = legs + np.sqrt((n + 0.5) * (k + 0.5))
    values, vectors = hippo(states=8, blocks=2)
    np.testing.assert_allclose(np.kron(np.eye(2), normal_part) @ vectors, vectors * values, 0, 1e-9)
    assert np.all(values.imag < 0) and np.linalg.matrix_rank(vectors) == 4


SMALL = {"filters": [3, 4], "hidden": [5], "memory_size": 8, "experts": 2, "slots": 2, "head": [4]}
SMALL |= {"embedding": 3, "layer_norm": True, "s5_layers": 1}


def network_for(preset, view, **settings):
    changes = {f"network.{key}": value for key, value in (SMALL | settings).items()}
    runner = make_plan(preset, changes | {"view": view}).runner(1)
    shapes = observation_shape(runner.env, runner.player.view)
    obs = jax.tree.map(lambda x: (normal(4, 3, 1, *x.shape) > 0).astype(x.dtype), shapes)
    return runner.player.network, shapes, Observation(obs, FIRST[:4, :, :1], other=obs)


@pytest.mark.parametrize(
    ("preset", "view", "encoder", "memory"),
    [
        ("paper", "grid", "softmoe", "lstm"),
        ("quick", "local", "cnn", "s5"),
        ("quick", "route", "cnn", "gru"),
        ("maze", "ahead", "softmoe", "none"),
        ("maze", "minigrid", "dense", "s5"),
    ],
)
def test_encoders_and_memories_suit_every_view_and_bypass_no_layer(preset, view, encoder, memory):
    network, shapes, observation = network_for(preset, view, encoder=encoder, memory=memory)

    def loss(params):
        _, logits, values = network.apply(
            {"params": params}, network.blank_memory((3, 1)), observation
        )
        return jnp.sin(logits).sum() + jnp.sin(values).sum()

    gradient = jax.jit(lambda: jax.grad(loss)(initial_params(KEY, network, shapes)))()
    for path, leaf in jax.tree.leaves_with_path(gradient):
        assert np.any(leaf) and np.isfinite(leaf).all(), path


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_the_actors_and_critics_lstms_in_one_loop_match_single_steps(as_on_a_gpu, monkeypatch):
    network, shapes, observation = network_for("paper", "grid", encoder="dense")
    memory = jax.tree.map(lambda x: normal(*x.shape), network.blank_memory((3, 1)))
    if as_on_a_gpu:
        monkeypatch.setattr(recurrent, "UNROLL", 3)  # It does not divide the four steps.
        monkeypatch.setattr(jax.lax, "platform_dependent", lambda cpu, default: default())

    def at_once(params):
        return network.apply({"params": params}, memory, observation)

    def in_steps(params):
        def step(memory, now):
            memory, *outputs = network.apply({"params": params}, memory, take(now, None))
            return memory, take(outputs, 0)

        last, outputs = jax.lax.scan(step, memory, observation)
        return last, *outputs

    def with_gradients(unroll):
        results, pull_back = jax.vjp(unroll, initial_params(KEY, network, shapes))
        return results, pull_back(jax.tree.map(jnp.cos, results))

    params = jax.eval_shape(lambda: initial_params(KEY, network, shapes))
    assert jax.jit(at_once).lower(params).as_text().count("stablehlo.while") == 1
    both = jax.jit(lambda: (with_gradients(at_once), with_gradients(in_steps)))()
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-4), *both)


def test_bfloat16_keeps_float32_weights_and_gives_nearly_the_same_values():
    network, shapes, observation = network_for("paper", "grid", encoder="softmoe", layer_norm=False)
    rough = ActorCritic(network.settings.model_copy(update={"precision": "bfloat16"}), 6)
    params = jax.jit(lambda: initial_params(KEY, rough, shapes))()
    exact, rounded = (
        jax.jit(each.apply)({"params": params}, each.blank_memory((3, 1)), observation)[2]
        for each in (network, rough)
    )
    assert {leaf.dtype.name for leaf in jax.tree.leaves([params, rounded])} == {"float32"}
    assert 0 < np.abs(exact - rounded).max() < 0.05 * np.abs(exact).max()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network.encoder": "cnn", "network.padding": "valid"}, "leave nothing of .* 5 by 5"),
        ({"network.memory": "s5", "network.memory_size": 6}, r"\(6\) must be divisible by 4"),
        (
            {"curriculum": "minimax", "teacher.memory": "s5", "teacher.memory_size": 6},
            "The teacher: With S5",
        ),
    ],
)
def test_layers_that_cannot_fit_are_refused(settings, message, tmp_path):
    with pytest.raises(ok.KitError, match=message):
        ok.train("maze", tmp_path / "run", settings=settings)
    assert not list(tmp_path.glob("run/[!.]*"))
