import gzip
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import STORED

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.storage import csv_file
from ocued_kit.widgets import Replay

HEADER = "game,kitchen,step,action_0,action_1"
# Chef 1 of cramped_room starts at row 1, column 1. It turns to the onions and takes one.
TABLE = (
    f"{HEADER},holding_0\na,cramped_room,0,3,4,0\na,cramped_room,1,5,4,0\na,cramped_room,2,4,4,1\n"
)
BROUGHT = Path(__file__).parent / "brought"
SAVED = STORED / "format-1/episode.safetensors"


@pytest.fixture(scope="module")
def people():
    return ok.load_games("people")


def loaded(tmp_path, text, **options):
    (tmp_path / "games.csv").write_text(text, **options)
    return ok.load_games(tmp_path / "games.csv")


def test_all_76_games_replay_as_the_people_played_them(people, shared):
    recorded = pd.read_csv(shared / "human_games/steps.csv.gz", dtype={"game": str, "pair": str})
    pd.testing.assert_frame_equal(people.frame()[recorded.columns], recorded)
    for game in people.records:
        played = kitchen.load_level(shared / f"human_games/{game.kitchen}.txt")
        assert game.level == played
    assert (shared / "human_games/LICENSE").read_text() in people.credit


def test_the_people_earn_what_was_published_and_are_credited(people):
    means = people.summary().groupby("kitchen")["return_per_400"].mean()
    assert means[list(kitchen.test_levels())].round().tolist() == [118, 176, 102, 113, 81]
    assert repr(people) == "Games(76 games, 91,102 steps)"
    assert "Carroll" in people[:2].credit and "MIT License" in people.credit


def test_games_are_selected_by_their_labels(people):
    assert [len(people.select(split=half)) for half in ("train", "TEST")] == [39, 37]
    some = people.select(split="test", kitchen=["coord_ring", "forced_coord"]).summary()
    assert {*some["split"], *some["kitchen"]} == {"test", "coord_ring", "forced_coord"}
    assert people.select(game=[7, 3]).summary()["game"].tolist() == ["3", "7"]
    for wanted, cause in [
        ({"kitchen": "coord_rink"}, "Did you mean 'coord_ring'"),
        ({"half": "test"}, "Unknown label 'half'"),
        ({"game": 0, "split": "test"}, "leaves no game"),
    ]:
        with pytest.raises(ok.KitError, match=cause):
            people.select(**wanted)


def test_a_game_is_watched_to_its_last_step(people):
    (shown,) = Replay(people[-1])._data["episodes"]
    last = people.summary().iloc[-1]
    assert len(shown["scenes"]) == last["steps"] + 1 and shown["scores"][-1] == last["return"] > 0


def test_a_table_in_the_shape_of_the_source_is_read(people, shared, tmp_path):
    lines = gzip.decompress((shared / "human_games/steps.csv.gz").read_bytes()).decode()
    own = [line for line in lines.splitlines() if line.startswith(("game,", "40,"))]
    read = loaded(tmp_path, "\n".join(own))
    pd.testing.assert_frame_equal(read.frame(), people.select(game=40).frame())


@pytest.mark.parametrize("save", [ok.Games.save, ok.Games.save_csv])
def test_saved_games_are_read_back_whole(save, people, tmp_path):
    odd = replace(ok.load_games(SAVED).records[0], name="=1+1", pair="@a, b")
    odd = replace(odd, players=("person", "MyRule"))
    odd = replace(odd, kitchen="mine", level=kitchen.load_level("rooms-0"), facing=(2, 1))
    games = ok.Games((people.records[30], odd))
    save(games, tmp_path / "games")
    pd.testing.assert_frame_equal(ok.load_games(tmp_path / "games").frame(), games.frame())
    assert save is ok.Games.save or "\n'=1+1," in (tmp_path / "games").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy study\n\n" + TABLE.replace(",", ";").replace("\n", "\r\n") + ";;;;;\r\n",
        TABLE.replace(HEADER, "Game, Kitchen, Step, Action 0, Action 1"),
        "\n".join([TABLE.splitlines()[0], *TABLE.splitlines()[:0:-1]]),
        TABLE.replace("cramped_room,2", "Cramped_Room,2"),
        TABLE.replace("kitchen", "level"),
        TABLE.replace("a,cramped_room,1,5,4,0", "a,,1,5.0,4,"),
    ],
)
def test_a_table_is_read_however_it_was_saved(text, tmp_path):
    frame = loaded(tmp_path, text, encoding="utf-8", newline="").frame()
    assert frame["facing_0"].tolist() == [kitchen.UP, kitchen.LEFT, kitchen.LEFT]
    assert frame["holding_0"].tolist() == [0, 0, 1] and set(frame["player_1"]) == {"person"}
    assert set(frame["kitchen"]) == {"cramped_room"}


def test_a_column_that_is_nearly_one_of_ours_is_named(tmp_path, capsys):
    loaded(tmp_path, f"{HEADER},Player1,col_0,reward_0,time\na,cramped_room,0,4,4,chef,1,0,0")
    assert [line.split(": ")[-1] for line in capsys.readouterr().err.splitlines()] == [
        "'player1' is not read. Did you mean 'player_1'?",
        "'col_0' is not read. Did you mean 'column_0'?",
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("2,4,4,1", "2,4,4,2", "Game a, step 2: holding_0 is 2, but .* give 1"),
        ("1,5,4", "1,5,6", "Game a, step 1: action_1 is 6"),
        ("1,5,4", "1,5,1e30", "Game a, step 1: action_1 is 1e"),
        ("1,5,4", "1,up,4", "Line 3: action_0 is 'up'"),
        ("room,1,", "room,3,", "Game a: Step 1 is missing"),
        ("room,2,", "room,1,", "Game a: Step 1 comes twice"),
        ("cramped_room,2", "coord_ring,2", "both 'cramped_room' and 'coord_ring'"),
        ("cramped_room", "mine", "Game a: kitchen: Unknown level 'mine'"),
        ("kitchen", "place", "needs a kitchen's name"),
        ("holding_0", "row_0", "Game a, step 0: row_0 is 0 .* not free floor"),
        ("action_1", "other", "action_1 cannot be found"),
        (TABLE, HEADER, "no rows"),
    ],
)
def test_a_table_that_breaks_the_rules_is_refused_where_it_does(old, new, cause, tmp_path):
    with pytest.raises(ok.KitError, match=rf"games\.csv: .*{cause}"):
        loaded(tmp_path, TABLE.replace(old, new))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("open_quote", "Line 5 has a stray quote"), ("two_quotes", "Line 5 .* only in line 11")],
)
def test_a_stray_quote_drops_no_rows_in_silence(name, cause):
    with pytest.raises(ok.KitError, match=cause):
        ok.load_games(BROUGHT / f"{name}.csv")


def test_two_stray_quotes_at_the_edges_of_any_cells_lose_no_row(tmp_path):
    text = "game,step,action_0,action_1,notes\n" + "a,0,4,4,x\na,1,4,4\na,2,4,4,\na,3,4,4,y\n"
    edges = [0, *(edge for found in re.finditer("[,\n]", text) for edge in found.span())]
    kinds = {"game": str, "step": int, "action_0": int, "action_1": int}
    lengths = set()
    for first, second in combinations(edges, 2):
        parts = text[:first], text[first:second], text[second:]
        (tmp_path / "a.csv").write_text('"'.join(parts))
        with suppress(ok.KitError):
            lengths.add(len(csv_file.read(tmp_path / "a.csv", kinds, optional=())))
    assert lengths == {4}


@pytest.mark.parametrize("word", ["NA", "#N/A", "None", "human", "Human", "PERSON", "participant"])
def test_other_words_for_a_person_keep_the_seat(word, tmp_path, capsys):
    text = (BROUGHT / "r_na_player.csv").read_text().replace("NA,NA", f"NA,{word}")
    (game,) = loaded(tmp_path, text).records
    assert (game.players, game.split) == (("person", "person"), "")
    assert game.seats_of("human") == [0, 1] and not capsys.readouterr().err


def test_a_player_who_may_be_a_person_is_named(tmp_path, capsys):
    games = loaded(tmp_path, f"{HEADER},player_0,player_1\na,cramped_room,0,4,4,Alice,scripted")
    assert games[0].players == ("Alice", "scripted")
    assert capsys.readouterr().err.endswith("these players do not: 'Alice'.\n")


def test_a_game_past_the_limit_is_refused(tmp_path):
    rows = [f"a,cramped_room,{step},4,4" for step in range(20_001)]
    with pytest.raises(ok.KitError, match=r"20,001 steps.* 20,000"):
        loaded(tmp_path, "\n".join([HEADER, *rows]))


def test_a_folder_gives_the_games_at_any_depth_and_nothing_else(tmp_path):
    for name in ("b/round-1.safetensors", "a/first", "a/.x.safetensors", "a/y.safetensors.partial"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(SAVED, tmp_path / name)
    shutil.copy(STORED / "format-1/grid.safetensors", tmp_path)
    (tmp_path / "a/ratings.csv").write_text("fun\n5\n")
    games, episode = ok.load_games(tmp_path), ok.load_episode(SAVED)
    assert games.summary()["game"].tolist() == ["a/first", "b/round-1"]
    assert games[0].players == ("policy", "scripted")
    for ours, theirs in zip(games[1].states, episode.states, strict=True):
        assert np.array_equal(ours.position, theirs.position)

    (tmp_path / "b/round-1.safetensors").write_bytes(SAVED.read_bytes()[:-9])
    with pytest.raises(ok.KitError, match=r"round-1\.safetensors: The file is damaged"):
        ok.load_games(tmp_path)


def test_a_saved_game_that_breaks_the_rules_is_refused_where_it_does(people, tmp_path):
    episode = people[0]
    episode.states[700] = episode.states[700].replace(holding=(episode.states[700].holding + 1) % 4)
    episode.save(tmp_path / "odd.safetensors")
    with pytest.raises(ok.KitError, match="Game odd, step 700: holding_0"):
        ok.load_games(tmp_path)


def test_a_saved_game_says_that_its_partner_was_held_out(tmp_path):
    players = (ok.load_policy("human-proxy"), ok.load_policy("human-clone"))
    replace(ok.load_episode(SAVED), players=players).save(tmp_path / "game")
    assert ok.load_games(tmp_path)[0].players == ("held-out", "policy")


def test_a_partners_own_code_is_not_needed():
    assert ok.load_games(STORED / "format-6/episode.safetensors")[0].players[0] == "policy"


def test_what_holds_no_games_is_refused(tmp_path):
    (tmp_path / "trials.pickle").write_bytes(b"\x80\x04")
    for name in ("games.XLSX", "games.csv.gz"):
        (tmp_path / name).write_bytes(gzip.compress(TABLE.encode()))
    for source, cause in [
        (tmp_path / "games.XLSX", "Save it as CSV"),
        (tmp_path / "games.csv.gz", "Unpack it"),
        (tmp_path, "holds no saved game"),
        (tmp_path / "trials.pickle", "Pickles are never opened"),
        ("humans", "no such file.*'people'"),
        (STORED / "format-1/grid.safetensors", "is a policy"),
        (3, "must be a name or a path"),
    ]:
        with pytest.raises(ok.KitError, match=cause):
            ok.load_games(source)


def test_your_own_games_beat_the_shipped_ones_of_that_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "people").mkdir()
    assert len(ok.load_games("people")) == 76
    shutil.copy(SAVED, "people")
    assert len(ok.load_games("people")) == 1 and "your own" in capsys.readouterr().err
