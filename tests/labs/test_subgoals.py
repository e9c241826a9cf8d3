import json
from dataclasses import replace

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import ACTIONS, KEY, level, train

import ocued_kit as ok
from ocued_kit.experiment.plan import make_plan
from ocued_kit.labs import subgoals
from ocued_kit.labs.subgoals import Graph
from ocued_kit.labs.subgoals.predicates import truths
from ocued_kit.labs.subgoals.teacher import STATES, Marks

PATHS = [["Holding(onion)", "PotFull", "Delivered"], ["Holding(plate)", "PotFull", "Delivered"]]
CLEAN = "Holding(onion) -> PotFull -> Delivered\nHolding(plate) -> PotFull -> Delivered"


def test_paths_merge_into_one_graph_whose_edges_point_forwards():
    graph = Graph([*PATHS, PATHS[0]])
    assert graph.to_text() == CLEAN and len(graph.edges) == 5
    assert graph.nodes == ["Start", "Holding(onion)", "Holding(plate)", "PotFull", "Delivered"]
    assert len(subgoals.draw_graph(graph).texts) == 10
    plt.close("all")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n   ").upper(),
        "Ways to get soup delivered\n# Holding(soup) -> Delivered\n" + CLEAN.replace(" -> ", "→"),
        "Here they are:\n```text\n1. " + CLEAN.replace("\n", ".\n2) ") + "\n```\nGood luck!",
        "- **Path 1:** Start > " + CLEAN.replace("\n", "\n* Path 2: `").replace("(", " ("),
        str(PATHS),
        "```json\n" + json.dumps(PATHS, indent=2) + "\n```",
        json.dumps(CLEAN.splitlines()),
        "Paths from Start -> Delivered:\n### Path 1: " + CLEAN.replace("\n", " # quick\n#2 "),
        "# too slow; OnCounter(soup) -> Delivered\nPath 1 - " + CLEAN.replace("\n", "; b) "),
        "path,first,second,third\n1," + CLEAN.replace(" -> ", ",").replace("\n", "\r2,"),
        "[Holding(onion)] -> [PotFull] -> [Delivered]\n[Holding(plate)] -> PotFull -> Delivered",
        '{"paths": ' + str(PATHS).replace("'", '"') + "}",
        CLEAN.replace(" -> ", ",").replace("\n", ",,\n,,,\n"),
        CLEAN.replace(" -> ", "\t"),
    ],
)
def test_a_file_as_people_and_models_write_it_gives_the_same_graph(text, tmp_path):
    (tmp_path / "paths.txt").write_bytes(text.encode())
    assert Graph.from_file(tmp_path / "paths.txt") == Graph(PATHS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "\nHolding(onoin) -> Delivered", r"Path 3: Unknown .* mean 'Holding\(onion\)'"),
        (CLEAN + "\nHolding(onion) PotFull Delivered", "Path 3: Unknown predicate"),
        ("__import__('os').getcwd() -> Delivered", "Unknown predicate"),
        (CLEAN + "\nPotFull -> Holding(plate) -> Delivered", "cycle: .*PotFull"),
        ("PotFull -> PotFull -> Delivered", "cycle: PotFull -> PotFull"),
        ("Delivered -> PotFull -> Delivered", "cycle"),
        ("PotFull\nDelivered", "Path 1: It must end in Delivered"),
        ("[Chop] -> Delivered", "Unknown predicate"),
        (CLEAN + "\nPotFull, Delivered: the short way", "Path 3: Unknown predicate"),
        (CLEAN + "\nChop(onion), Boil, Serve", "Path 3: Unknown predicate"),
        (CLEAN + "\nPotFul, Deliverd", "Did you mean 'PotFull'"),
        (PATHS, "Text is needed"),
        ("I cannot help with that.", "holds no path"),
        ("Delivered\n" * 101, "1 to 100 paths"),
        ("-" * 100_001, "limit"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_bad_paths_are_refused_by_name(text, message):
    with pytest.raises(ok.KitError, match=message):
        Graph.from_text(text)


def test_predicates_turn_true_in_a_soup_and_an_errand_pays_once_for_each_in_order():
    env = subgoals.SubgoalKitchen(paths="PotStarted, Holding(plate), Holding(soup), Delivered")
    state = env.reset(KEY, level("WPWWW", "OAXAW", "WBWWW"))
    step, first_true, taught = jax.jit(env.step), {}, {}
    check = jax.jit(truths)
    for time, letter in enumerate("<!^!" * 3 + "v!^" + "." * 17 + "!>!"):
        state, outcome = step(KEY, state, np.array([ACTIONS[letter], ACTIONS["."]]))
        for name in np.array(list(subgoals.PREDICATES))[check(state, outcome.reward)]:
            first_true.setdefault(name, time)
        taught |= {time: float(outcome.taught)} if outcome.taught else {}
        assert outcome.done == (outcome.reward == 20) == (time == 34) and not outcome.truncated
    assert first_true == {
        "Holding(onion)": 1,
        "PotStarted": 3,
        "PotFull": 11,
        "Holding(plate)": 13,
        "SoupReady": 30,
        "Holding(soup)": 32,
        "Delivered": 34,
    }
    assert taught == dict.fromkeys([3, 13, 32, 34], 20)
    busy = state.replace(items=state.items.at[0, 0].set(2), onions=state.onions.at[0, :2].set(3))
    now = np.array(list(subgoals.PREDICATES))[check(busy, outcome.reward)]
    assert {"OnCounter(plate)", "TwoPotsFull"} <= set(now) and "OnCounter(onion)" not in now


def taught_by(paths, skill, rounds=60):
    """The teacher's records, for a pupil who wins an edge after `skill[edge]` episodes on it."""
    settings = {"env.name": "subgoal-kitchen", "env.paths": paths, "curriculum": "lgts"}
    with pytest.raises(ok.KitError, match="must see its sub-goal"):
        make_plan("quick", settings)
    teacher = make_plan("quick", settings | {"view": "route-and-subgoal"}).runner(1)
    names = [" -> ".join(edge) for edge in teacher.env.graph.edges]
    needs = jnp.array([skill.get(name, 20) for name in names])

    def one_round(carry, key):
        marks, practice = carry
        chances = teacher.chances(marks)
        picked = jax.random.choice(key, len(names), (32,), p=chances)
        marks = teacher.marked(marks, picked, (practice >= needs)[picked])
        return (marks, practice.at[picked].add(1)), (teacher.states(marks), chances)

    nodes, zeros = len(teacher.env.graph.nodes), jnp.zeros(len(names))
    marks = Marks(zeros, zeros, zeros > 0, jnp.zeros((nodes, nodes), bool).at[0, 0].set(True))
    (marks, _), (states, chances) = jax.lax.scan(
        one_round, (marks, zeros), jax.random.split(KEY, rounds)
    )
    way = np.array(teacher.env.graph.nodes)[marks.routes[-1]].tolist()
    return (
        pd.DataFrame(np.take(STATES, states), columns=names),
        pd.DataFrame(chances, columns=names),
        way,
    )


def test_impossible_edges_do_not_stall_the_teacher_and_needless_ones_are_dropped():
    paths = f"TwoPotsFull, Delivered; Holding(onion), SoupReady, Delivered; {CLEAN}"
    never = ["Start -> TwoPotsFull", "SoupReady -> Delivered", "Start -> Holding(plate)"]
    states, chances, way = taught_by(
        paths, dict.fromkeys(never, np.inf) | {"PotFull -> Delivered": 200}
    )
    assert way == ["Start", *PATHS[0]] and np.allclose(chances.sum(axis=1), 1)
    assert (
        set(states.iloc[-1]) == {"learned", "dropped"}
        and chances["PotFull -> Delivered"].iloc[-1] == 1
    )

    def first(edge, state):
        return (states[edge] == state).idxmax()

    assert (
        0
        < first("Holding(onion) -> PotFull", "open")
        == first("Start -> Holding(onion)", "learned")
    )
    assert first("Start -> Holding(plate)", "dropped") == first(
        "Holding(onion) -> PotFull", "learned"
    )
    assert first("Start -> TwoPotsFull", "dropped") == first("PotFull -> Delivered", "learned")
    assert not chances[states.shift().isin(["waiting", "dropped"])].any().any()
    # While one edge is improving, it gets most of the episodes.
    assert chances["Start -> Holding(onion)"].max() > 0.75


def test_of_two_edges_into_one_node_only_one_is_kept():
    states, _, way = taught_by(CLEAN, {}, rounds=30)
    into = states.filter(like="-> PotFull").iloc[-1]
    assert sorted(into) == ["dropped", "learned"] and len(way) == 4


def test_a_run_learns_the_edge_that_can_be_won_and_its_logs_give_the_path():
    paths = "Holding(onion), TwoPotsFull, Delivered; Holding(onion), Delivered"
    settings = {"env.name": "subgoal-kitchen", "view": "route-and-subgoal", "env.paths": paths}
    settings |= {"envs": 32, "steps": 32 * 40 * 6, "env.time_limit": 40, "rollout_steps": 40}
    run = train(None, settings, curriculum="lgts", levels=level("WOPOW", "OAXAO", "WOBOW"))
    last = subgoals.edge_states(run).groupby("edge", sort=False).last()
    assert last["state"].tolist() == ["learned", "open", "waiting", "open"]
    assert (last["success"] > 0.9).tolist() == [True, False, False, False]
    with pytest.raises(ok.KitError, match=r"Reached: Holding\(onion\)\."):
        subgoals.learned_path(run)

    done = replace(run, logs=run.logs.assign(**{"state Holding(onion) -> Delivered": 2.0}))
    path = subgoals.learned_path(done)
    assert path == ["Holding(onion)", "Delivered"]
    assert subgoals.following(run.policy, path).env.paths == " -> ".join(path)
