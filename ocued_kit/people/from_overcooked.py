"""Games as overcooked-demo and overcooked_ai save them: tables of trials, and trajectories.

Both record every state. A game is refused unless the kit's rules give those states again.
"""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import ocued_kit.lazy_pandas as pd
from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen import codes, layout_file
from ocued_kit.errors import KitError, about
from ocued_kit.evaluation.episode import PERSON
from ocued_kit.people.from_table import check_steps, from_steps
from ocued_kit.people.games import SEATS, Games, RecordedGame, step_rows
from ocued_kit.storage import csv_file
from ocued_kit.storage.files import parse_json, read_text

MAX_TRIALS_BYTES = 200_000_000  # Every row repeats the whole state and the layout.
# These programs write a cell or a move as (x, y), which is (column, row).
MOVES = {(0, -1): codes.UP, (0, 1): codes.DOWN, (1, 0): codes.RIGHT, (-1, 0): codes.LEFT}
ACTIONS: dict[Any, int] = {**MOVES, (0, 0): codes.STAY, "interact": codes.INTERACT}
ITEMS = {None: codes.NOTHING, "onion": codes.ONION, "dish": codes.PLATE, "soup": codes.SOUP}
KITCHENS = {  # The older web page saves only the name of its kitchen.
    "cramped_room": "cramped_room",
    "asymmetric_advantages": "asymm_advantages",
    "coordination_ring": "coord_ring",
    "forced_coordination": "forced_coord",
    "counter_circuit": "counter_circuit",
}
# The tables of 2019 hold Python's spelling of each state, and these changes make it JSON.
TO_JSON = {
    "'": '"',
    "(": "[",
    ")": "]",
    ",]": "]",
    "None": "null",
    "True": "true",
    "False": "false",
}
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
TRUTHS = {"": True, "true": True, "1": True, "false": False, "0": False}
ALL_RECIPES = 9  # A state lists them all as its orders if the layout names none.
REWARD_IN_2019 = 5  # For a soup, in the trials of Carroll et al. Their paper counts 20, as we do.
IDS, ARE_PEOPLE = ([f"player_{seat}_{part}" for seat in SEATS] for part in ("id", "is_human"))
LABELS = ["trial_id", "workerid_num", "layout_name", "is_leader", *IDS, *ARE_PEOPLE]
TEXTS = ["state", "joint_action", "layout", *LABELS]
KINDS = dict.fromkeys(TEXTS, str) | {"cur_gameloop": int, "reward": float}


def read_overcooked(path: Path, is_json: bool) -> Games:
    """The games in a table of trials, as CSV or JSON, or in a JSON file of trajectories."""
    if not is_json:
        record = csv_file.read(path, KINDS, LABELS, may_lack=LABELS, limit=MAX_TRIALS_BYTES)
    with _reading(path):
        if is_json:
            record = parse_json(read_text(path, csv_file.MAX_BYTES))
        if "ep_actions" in record:
            games, names_players = tuple(_trajectories(path.stem, record)), False
        elif isinstance(record, dict) and "trajectory" not in record:
            raise KitError("It holds no games, for it has neither `ep_actions` nor `trajectory`.")
        else:
            table = pd.DataFrame(record["trajectory"] if isinstance(record, dict) else record)
            table = table.assign(**{label: None for label in LABELS if label not in table})
            games, names_players = tuple(_trials(table)), table[ARE_PEOPLE].notna().all(axis=None)
        if not games:
            raise KitError("It holds no game.")
    if not names_players:
        print(f"{path} does not say who played. Both chefs count as people.", file=sys.stderr)
    return Games(games)


@contextmanager
def _reading(subject: object) -> Iterator[None]:
    """Like `about`. Also turns a part that is missing or of the wrong type into a `KitError`."""
    try:
        yield
    except KitError as error:
        raise KitError(f"{subject}: {error}") from None
    except MALFORMED as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        problem = f"This is not what overcooked-demo or overcooked_ai saves: {cause[:200]}."
        raise KitError(f"{subject}: {problem}") from None


def _trials(table: "pd.DataFrame") -> Iterator[RecordedGame]:
    table = table.assign(**{label: table[label].astype("string").fillna("") for label in LABELS})
    if set(table["reward"]) <= {0, REWARD_IN_2019, 2 * REWARD_IN_2019}:
        table["reward"] *= codes.SOUP_REWARD / REWARD_IN_2019
    # The tables of 2019 have no `trial_id`, and may hold each game again as the other person's.
    if (is_leader := table["is_leader"].map(lambda cell: TRUTHS[cell.lower()])).any():
        table = table[is_leader]
    by_trial = table.groupby(["trial_id", "workerid_num", "layout_name"], sort=False)
    for (trial, worker, layout), rows in by_trial:
        name, rows = trial or f"{worker}/{layout}".strip("/"), rows.sort_values("cur_gameloop")
        first, steps = rows.iloc[0], rows["cur_gameloop"]
        with about(f"Game {name}"):
            check_steps((steps - (steps.min() == 1)).tolist())  # The server counts from 1.
        players = tuple(PERSON if TRUTHS[cell.lower()] else "policy" for cell in first[ARE_PEOPLE])
        pair = worker or "+".join(sorted(filter(None, first[IDS])))
        recorded = [rows[column].tolist() for column in ("state", "joint_action", "reward")]
        yield _game(name, {"terrain": first["layout"]}, *recorded, players=players, pair=pair)


def _trajectories(stem: str, record: dict[str, Any]) -> Iterator[RecordedGame]:
    states = record["ep_observations" if "ep_observations" in record else "ep_states"]
    parts = record["mdp_params"], states, record["ep_actions"], record["ep_rewards"]
    for place, episode in enumerate(zip(*parts, strict=True)):
        yield _game(f"{stem}/{place}" if len(states) > 1 else stem, *episode)


def _game(
    name: str, rules: Mapping[str, Any], states: list, actions: list, rewards: list, **labels: Any
) -> RecordedGame:
    """One game from its `mdp_params`, and from the state, joint action and reward of each step."""
    with _reading(f"Game {name}"):
        if not 0 < len(states) == len(actions) == len(rewards):
            raise KitError("It needs a state, a joint action and a reward for each of its steps.")
        _check_rules(rules, start := _decoded(states[0]))
        level = _level(rules, start)
    rows = []
    for step, state in enumerate(states):
        with _reading(f"Game {name}, step {step}"):
            rows.append(_step(_decoded(state), _decoded(actions[step]), rewards[step]))
    advice = "It may have been played by other rules, such as another cooking time."
    steps = step_rows(*map(np.array, zip(*rows, strict=True)))
    return from_steps(name, level, steps, advice, **labels)


def _decoded(cell: Any) -> Any:
    """The value in a cell. It may be JSON text, Python's spelling, or a value already."""
    if not isinstance(cell, str):
        return cell
    for python, as_json in TO_JSON.items():
        cell = cell.replace(python, as_json)
    return json.loads(cell)


def _check_rules(rules: Mapping[str, Any], start: dict[str, Any]) -> None:
    """Check a game's settings and orders as those of a `.layout` file, and then its first state."""
    layout = {k: v for k, v in rules.items() if k not in ("terrain", "start_player_positions")}
    layout |= {f"start_{k}": start[k] for k in ("all_orders", "bonus_orders") if k in start}
    if len(layout.get("start_all_orders") or ()) == ALL_RECIPES:
        del layout["start_all_orders"]  # `_check_item` finds any other soup that was really made.
    layout_file.grid_of(layout | {"grid": ""})
    if len(start["players"]) != len(SEATS):
        raise KitError(f"It has {len(start['players'])} chef(s), and the kitchen has two.")
    if start["objects"] or any(chef.get("held_object") for chef in start["players"]):
        raise KitError("A game must start with empty hands, counters and pots.")


def _level(rules: Mapping[str, Any], start: dict[str, Any]) -> kitchen.Level:
    """The kitchen, with the chefs where the first state has them."""
    if "terrain" in rules:
        rows = _decoded(rules["terrain"])
    elif rules["layout_name"] in KITCHENS:
        rows = kitchen.test_levels()[KITCHENS[rules["layout_name"]]].to_text().splitlines()
    else:
        raise KitError(
            f"It does not hold the terrain of its kitchen {rules['layout_name']!r}. "
            "Add the kitchen's rows to mdp_params, as `terrain`."
        )
    grid = [["." if letter in " 12A" else letter for letter in row] for row in rows]
    for seat, chef in enumerate(start["players"]):
        column, row = chef["position"]
        if grid[row][column] != ".":
            raise KitError(f"Seat {seat} starts at {chef['position']}, which is not free floor.")
        grid[row][column] = str(seat + 1)
    return kitchen.Level.from_text("\n".join(map("".join, grid)))


def _step(state: dict[str, Any], joint_action: list, reward: float) -> tuple[Any, ...]:
    """The chefs' positions, facings, hands and actions in the kit's codes, and the reward."""
    chefs, lying = state["players"], state["objects"]
    held = [chef.get("held_object") or {"name": None} for chef in chefs]
    for item in [*held, *(lying.values() if isinstance(lying, dict) else lying)]:
        _check_item(item)
    if reward not in (0, codes.SOUP_REWARD, 2 * codes.SOUP_REWARD):
        raise _lacking(f"other soup values (the reward is {reward!r}, and a soup is worth 20)")
    if not len(chefs) == len(joint_action) == len(SEATS):
        raise KitError("It needs two chefs, and an action for each.")
    return (
        [[int(row), int(column)] for column, row in (chef["position"] for chef in chefs)],
        [MOVES[tuple(chef["orientation"])] for chef in chefs],
        [ITEMS[item["name"]] for item in held],
        [ACTIONS[one.lower() if isinstance(one, str) else tuple(one)] for one in joint_action],
        reward,
    )


def _check_item(item: dict[str, Any]) -> None:
    """Refuse an item in a hand, on a counter or in a pot that the kit's rules could not make."""
    if "tomato" in str(item):
        raise _lacking("tomatoes")
    if item["name"] != "soup":
        return
    if "_ingredients" in item:  # Each release of overcooked_ai uses one of three forms.
        onions = len(item["_ingredients"])
        cooked = item["cooking_tick" if "cooking_tick" in item else "_cooking_tick"]
    else:
        _, onions, cooked = item["state"]
    if onions > codes.FULL or (onions < codes.FULL and cooked > 0):
        raise _lacking(f"other recipes (a soup has {onions} onion(s), and ours has three)")
    if onions == codes.FULL and cooked <= 0:
        raise _lacking(
            "pots that a chef must light by interacting. Here a pot starts to cook at its third "
            "onion, as overcooked_ai's does with old_dynamics=True"
        )
    if cooked > 0 and item.get("cook_time", codes.COOKING_TIME) != codes.COOKING_TIME:
        raise _lacking(f"other cooking times (a soup takes {item['cook_time']} steps, not 20)")


def _lacking(feature: str) -> KitError:
    return KitError(f"It needs what the kitchen does not support: {feature}.")
