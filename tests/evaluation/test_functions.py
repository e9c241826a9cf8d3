"""Plain Python functions as policies and partners."""

import re
import signal
import threading
import traceback
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import toy
from helpers import ACTIONS, ENV, KEY, level, same

import ocued_kit as ok
from ocued_kit.adapters.gymnasium import GymnasiumEnv
from ocued_kit.envs import kitchen, maze
from ocued_kit.evaluation.schedule import schedule
from ocued_kit.widgets import LevelEditor, Play, Replay

CUES = {"zero": jnp.array(0), "one": jnp.array(1)}
TWO_ROOMS = level("WOWWW", "PAXAW", "WBWWW")  # Only chef 0 can get at anything.
ONE_SOUP = [ACTIONS[key] for key in "^!<!" * 3 + "v!<" + "." * 20 + "!>!"]


@ok.register_view("glimpse-of-the-cue")
class GlimpseOfTheCue(toy.Glimpse):
    env_name = "cue"


def on_cues(function):
    function.view = "glimpse-of-the-cue"
    return function


@on_cues
def says_one(seen):
    return 1


@on_cues
class Remembers:
    """Names the cue that it saw on the first step, or with `lie` the other one."""

    def __init__(self, lie=False):
        self.lie, self.seen = lie, []

    def __call__(self, seen):
        self.seen.append(seen)
        assert len({each[2] for each in self.seen}) == 1 and len(self.seen) <= 3
        return int((self.seen[0][0] > 0) != self.lie)


class OneSoup:
    def __init__(self):
        self.left = list(ONE_SOUP)

    def __call__(self, seen):
        return self.left.pop(0) if self.left else kitchen.STAY


def spy(shown, answer):
    def spying(seen):
        shown.append(seen)
        return answer(len(shown))

    return spying


def returns(played, *columns):
    return played.groupby(list(columns))["return"].agg(set).to_dict()


@pytest.mark.always
def test_a_class_keeps_a_memory_for_each_game_and_seat():
    assert set(ok.evaluate(Remembers, CUES, episodes=3)["return"]) == {2}
    assert set(ok.evaluate(partial(Remembers, lie=True), CUES, episodes=3)["return"]) == {0}


def test_a_function_is_called_once_for_each_step_and_seat_in_the_users_thread():
    shown, threads = [], set()
    function = on_cues(spy(shown, lambda _: threads.add(threading.current_thread()) or 0))
    ok.evaluate(function, CUES, episodes=3)  # Six games, in a batch of eight.
    assert threads == {threading.current_thread()}
    order = [(time, seat) for time in range(3) for game in range(6) for seat in (0, 1)]
    assert [(round(3 * seen[1]), seen[2]) for seen in shown] == order
    assert all(type(seen) is np.ndarray and seen.flags.writeable for seen in shown)


def test_functions_go_in_lists_and_dicts_under_their_own_names():
    class Layers(list):  # Like `torch.nn.Sequential`.
        view, policy = says_one.view, None

        def __call__(self, seen):
            return 0

    policies = [says_one, Remembers, Layers(), on_cues(lambda seen: 1), on_cues(lambda seen: 0)]
    played = ok.cross_play(policies, CUES, {"liar": partial(Remembers, True), "zero": "stay"}, 2)
    alone = {"says_one": (0, 1), "Remembers": (1, 1), "Layers": (1, 0)}
    alone |= {"lambda 4": (0, 1), "lambda 5": (1, 0)}
    assert returns(played, "policy", "partner", "level") == {
        (name, partner, cue): {own[place] + ((partner, cue) == ("zero", "zero"))}
        for name, own in alone.items()
        for partner in ("liar", "zero")
        for place, cue in enumerate(CUES)
    }
    assert set(ok.evaluate(Remembers, CUES, says_one, 2)["partner"]) == {"says_one"}
    seeds = ok.evaluate([Remembers, says_one], {"zero": CUES["zero"]}, [says_one, Remembers], 4)
    expected = {(0, "0"): {1}, (0, "1"): {2}, (1, "0"): {0}, (1, "1"): {1}}
    assert returns(seeds, "seed", "member") == expected


def test_a_new_function_plays_at_once_with_no_compiling(caplog):
    ok.evaluate(says_one, CUES, episodes=3)
    with jax.log_compiles():
        played = ok.evaluate(on_cues(lambda seen: 0), CUES, episodes=3)
    assert "Compiling" not in caplog.text
    assert returns(played, "level") == {"zero": {2}, "one": {0}}


@pytest.mark.parametrize("one", [np.uint8(1), np.array(1), np.array([1]), jnp.array(1)], ids=repr)
def test_an_action_may_be_any_kind_of_integer(one):
    played = ok.evaluate(on_cues(lambda seen: one), CUES, episodes=3)
    assert returns(played, "level") == {"zero": {0}, "one": {2}}


@pytest.mark.parametrize(
    ("wrong", "shown"),
    [
        *((each, repr(each)) for each in (None, 2, -1, 1.0, True, "up", [0, 1], (1, None))),
        (np.float32(1), "1.0"),
        (np.zeros(2), "an array of shape (2,)"),
    ],
)
def test_anything_else_is_refused_by_name(wrong, shown):
    with pytest.raises(ok.KitError) as refusal:
        ok.evaluate(on_cues(lambda seen: wrong), CUES, episodes=3)
    assert str(refusal.value) == (
        f"lambda returned {shown}. It must return one action, an integer from 0 to 1."
    )


@pytest.mark.parametrize(
    ("mishap", "kind"),
    [
        (lambda: 1 / 0, ZeroDivisionError),
        (lambda: next(iter([])), StopIteration),
        (lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt),
    ],
)
def test_an_error_or_an_interrupt_ends_the_games_with_the_users_own_traceback(mishap, kind):
    shown, handler = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    function = on_cues(spy(shown, lambda calls: mishap() if calls == 5 else 0))
    try:
        with pytest.raises(kind) as caught:
            ok.cross_play([function, function], CUES, "self", episodes=3)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert "spying" in [frame.name for frame in traceback.extract_tb(caught.tb)]
    assert len(shown) == 5


def test_mistakes_are_named_before_anything_is_played():
    def function(seen):
        raise AssertionError

    for view, levels, message in [
        ("rout", None, "Did you mean 'route'"),
        (kitchen.RouteView(), None, "function.view must be the name of a view"),
        ("route", "Labyrinth", "function: The view 'route' is for the kitchen, not the maze"),
    ]:
        function.view = view
        with pytest.raises(ok.KitError, match=message):
            ok.evaluate(function, levels)
    with pytest.raises(ok.KitError, match="needs a method __call__"):
        ok.evaluate(dict)
    for role in ({"init": says_one}, {"partner": says_one}, {"partner": [says_one, says_one]}):
        with pytest.raises(ok.KitError, match="cannot be a Python function, such as says_one"):
            toy.train(**role)


def test_a_function_sees_the_grid_of_its_own_seat_and_its_episode_keeps_only_its_name(tmp_path):
    shown = []
    recording = ok.watch(OneSoup, TWO_ROOMS, spy(shown, lambda calls: calls % 6))
    (episode,) = recording.episodes.values()
    assert episode.rewards.sum() == 20 and len(shown) == 400
    state = episode.states[0]
    for time, seen in enumerate(shown):
        assert seen.dtype == np.uint8 and np.array_equal(seen, ENV.observe(state)[1])
        own = ONE_SOUP[time] if time < len(ONE_SOUP) else kitchen.STAY
        state, _ = ENV.step(KEY, state, np.array([own, (time + 1) % 6]))
    assert same(state, episode.states[-1])

    episode.save(tmp_path / "game.safetensors")
    assert ok.load_episode(tmp_path / "game.safetensors").players == ("OneSoup", "spying")
    seats = Replay(tmp_path / "game.safetensors")._data["episodes"][0]["seats"]
    assert [seat["title"] for seat in seats] == ["Chef 1: OneSoup", "Chef 2: spying"]

    editor = LevelEditor(TWO_ROOMS, OneSoup, lambda seen: kitchen.STAY)
    editor._do_try()
    assert editor._trial["text"] == "OneSoup beside lambda earned 20 in 400 steps."


def test_a_functions_seat_and_work_are_counted():
    played = ok.cross_play(OneSoup, TWO_ROOMS, "stay", episodes=1)
    counted = played[["seat", "return", "own_onions", "own_deliveries", "their_onions"]]
    assert counted.to_numpy().tolist() == [[0, 20, 3, 1, 0], [1, 0, 0, 0, 0]]


def test_kitchens_are_padded_as_by_the_adapters_and_held_out_partners_are_met():
    large = level("W" * 9 + "PW", "OA" + " " * 7 + "AX", "WB" + "W" * 9)
    (match,) = schedule({"": [OneSoup]}, [TWO_ROOMS, large], {"": "self"})
    shape = GymnasiumEnv([TWO_ROOMS, large], partner="stay").observation_space.shape
    assert {each.size for each in match.levels.values()} == {shape[:2]} == {(10, 14)}
    met = schedule({"": [OneSoup]}, "coord_ring", {"": "held-out"})
    members = ok.load_population("held-out/coord_ring").members
    assert [match.columns["member"] for match in met if match.has_function] == list(members)


def test_in_the_maze_a_function_sees_what_gymnasium_gives_until_its_episode_ends():
    def corridor(steps):
        first = (">" + "." * (steps - 1) + "G").ljust(13, ".")
        return maze.Level.from_text("\n".join([first, *["." * 13] * 12]))

    shown = []
    played = ok.evaluate(spy(shown, lambda _: 2), [corridor(2), corridor(5)], episodes=1)
    assert played["return"].tolist() == pytest.approx([1 - 0.9 * n / 450 for n in (2, 5)])
    env = GymnasiumEnv(corridor(5), env="maze")
    expected = [env.reset(seed=0)[0], *(env.step(2)[0] for _ in range(4))]
    assert len(shown) == 2 + 5 and same([shown[1], *shown[3:]], expected)


def test_a_function_is_a_partner_in_gymnasium_and_in_play_with_a_new_memory_each_game():
    env, play = GymnasiumEnv(TWO_ROOMS, partner=OneSoup, seat=1), Play(TWO_ROOMS, OneSoup, seat=1)
    for _ in range(2):
        env.reset(seed=0)
        assert [env.step(kitchen.STAY)[1] for _ in ONE_SOUP][-2:] == [0, 20]
        for _ in ONE_SOUP:
            play._do_step([kitchen.UP, kitchen.STAY])
        assert play.episode.actions[:, 0].tolist() == ONE_SOUP and play._frame["score"] == 20
        play._do_start(play._frame["partner"], 1)
    assert play.episode.players == ("OneSoup", "person")


def test_play_shows_a_functions_error_and_the_game_stays_as_it_was():
    shown = []
    play = Play(TWO_ROOMS, spy(shown, lambda calls: [kitchen.UP, None][calls - 1]), seat=1)
    step = {"do": "step", "id": 1, "actions": [kitchen.STAY] * 2}
    play._answer(None, step, [])
    assert same(shown, [ENV.observe(play.episode.states[0])[0]])
    play._answer(None, step, [])
    assert play._reply["failed"] and "spying returned None" in play._reply["notice"]
    with pytest.raises(IndexError):
        play._answer(None, step, [])
    assert re.match(
        r"Python raised IndexError.* in spying, .*: return answer", play._reply["notice"]
    )
    assert play._frame["steps"] == 1
