"""A study's requests, as its page sends them. tests/widgets/test_served.py drives the page."""

import json
import shutil
from codecs import BOM_UTF8
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from helpers import ACTIONS, STORED, contents

import ocued_kit as ok
from ocued_kit.evaluation.episode import Episode
from ocued_kit.serving.page import page, prepare_study
from ocued_kit.study.folder import join, participants, read_header

SAMPLE = Path(__file__).with_name("format-1")
SOUP = "<!>^!" * 3 + "vv!^" + "." * 17 + "!>>>!"
STUDY = """
instructions = "Cook."
kitchens = ["room.txt"]
partners = ["secret", "stay"]
seat = 1
steps = 3
comment = "More?"
questions.good = "Was it good?"
practice.steps = 0
"""


class Host:
    def __init__(self, home):
        self.home, self.file, self.results = home, home / "pilot.toml", home / "pilot-results"
        self.file.write_text(STUDY)
        (home / "room.txt").write_text("WWPWW\nO1.2X\nWWBWW")
        shutil.copy(STORED / "format-1/run/policy.safetensors", home / "secret")
        self.study = self.start()

    def start(self):
        return read_header(prepare_study(self.home, str(self.file))).study

    def tab(self, code, returning=False):
        tab = page(self.home)
        ask(tab, "join", code=code, returning=returning)
        ask(tab, "begin")
        return tab


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


def ask(tab, action, **details):
    tab._answer(None, {"do": action, "id": 0, **details}, [])
    assert "secret" not in json.dumps(tab.get_state())
    return tab._reply.get("notice")


def cook(tab, *actions):
    return [ask(tab, "step", actions=[4, action]) for action in actions][-1]


def at(tab):
    return tab._screen["name"], tab._screen.get("number")


def test_a_new_tab_goes_on_where_the_last_was_and_the_last_can_write_no_more(host):
    old = host.tab("p1")
    cook(old, 0, 0)
    assert at(host.tab("P1")) == ("code", None)  # It has to say that it is the same person.
    new = host.tab("P1", returning=True)
    assert at(new) == ("round", 1) and new._frame["steps"] == 0
    cook(new, 1, 2, 3)
    newest = host.tab("p1", returning=True)
    assert at(newest) == ("questions", 1)
    ask(newest, "answer", number=1, ratings=[5], comment="")
    saved = contents(host.results)
    cook(old, 0)
    ask(new, "answer", number=1, ratings=[1], comment="")
    assert at(old) == at(new) == ("displaced", None) and contents(host.results) == saved

    (row,) = ok.load_study(host.results).to_dict("records")
    assert (row["partner"], row["attempts"], row["good"]) == ("secret", 2, 5)
    game = ok.load_episode(host.results / f"{row['game']}.safetensors")
    assert game.actions[:, 1].tolist() == [1, 2, 3] and game.players == ("secret", "person")
    assert game.env.time_limit == 3


def test_a_soup_is_the_return_of_its_round_and_the_practice_is_left_out(host):
    for name in ("pilot.toml", "room.txt"):
        shutil.copy(SAMPLE / name, host.home)
    host.start()
    tab = host.tab("p1")
    for number, ratings in enumerate([[], [1]]):
        for move in SOUP:
            ask(tab, "step", actions=[ACTIONS[move], 4])
        assert tab._screen["score"] == 20
        ask(tab, "answer", number=number, ratings=ratings, comment="")
    assert ok.load_study(host.results)[["round", "return"]].to_numpy().tolist() == [[1, 20]]
    assert ok.load_games(host.results).frame()["soups"].sum() == 2


def test_a_held_out_partner_under_another_name_is_marked_in_the_saved_games(host):
    ok.load_policy("human-proxy").save(host.home / "secret")
    host.file.write_text(STUDY.replace(', "stay"', ""))
    host.start()
    cook(host.tab("p1"), 4, 4, 4)
    games = ok.load_games(host.results)
    (name,) = games.summary()["player_0"]
    assert name == "held-out secret" and ok.load_study(host.results)["partner"].tolist() == [
        "secret"
    ]
    small = {"view": "grid", "network": {"hidden": [2], "memory": "none"}, "updates": 1}
    assert ok.clone(games, player=name, progress=False, **small).card.held_out


def test_a_request_that_is_late_repeated_or_wrong_changes_nothing(host):
    tab = host.tab("p1")
    ask(tab, "answer", number=1, ratings=[1], comment="")
    assert "An action must be" in cook(tab, 6)
    cook(tab, 0, 0, 0, 1)
    saved = contents(host.results)
    for ratings, comment, cause in [
        ([None], "", "Choose an answer"),
        ([], "", "Choose an answer"),
        ([6], "", "from 1 to 5"),
        ([1], "x" * 20_001, "limit of 20,000"),
    ]:
        assert cause in ask(tab, "answer", number=1, ratings=ratings, comment=comment)
    assert contents(host.results) == saved
    ask(tab, "answer", number=1, ratings=[2], comment="")
    cook(tab, 0, 0, 0)
    ask(tab, "answer", number=1, ratings=[3], comment="")
    assert at(tab) == ("questions", 2)
    assert ok.load_study(host.results)["good"].tolist() == [2, pd.NA]


@pytest.mark.parametrize(
    ("scale", "place", "label", "number"),
    [
        ('["5 (best)", "4", "3", "2", "1 (worst)"]', 1, "5 (best)", 5),
        ('[0, 1, 2, "3 (a lot)"]', 4, "3 (a lot)", 3),
        ("['-2', '-1', '+1']", 2, "-1", -1),
        ("['Bad (\N{MINUS SIGN}1)', 'So-so (0)', 'Good-1']", 1, "Bad (\N{MINUS SIGN}1)", -1),
        ("['No', 'A little', 'Yes']", 3, "Yes", 3),
        ("['Bad', 2, 'Good']", 3, "Good", 3),
        ("['Best', 3, 2, 'Worst']", 2, "3", "3"),  # Its place, 2, would be another answer's number.
        ("[0, 5, 'Many']", 3, "Many", "Many"),
        ("['No (never)-1', 2, 3]", 1, "No (never)-1", 1),
        ("['.5', 1, 2]", 1, ".5", ".5"),
    ],
)
def test_the_table_holds_the_chosen_label_and_no_number_that_contradicts_it(
    host, scale, place, label, number
):
    host.file.write_text(f"{STUDY}scale = {scale}", encoding="utf-8")
    host.start()
    tab = host.tab("p1")
    cook(tab, 0, 0, 0)
    ask(tab, "answer", number=1, ratings=[place], comment="")
    assert ok.load_study(host.results).loc[0, ["good.label", "good"]].tolist() == [label, number]


def test_the_real_pace_leaves_out_pauses_and_counts_stalls(host):
    tab = host.tab("p1")
    for seconds, paused, stalled in [(0, 0, 0), (6.5, 6, 0), (10, 6, 3)]:
        times = {"seconds": seconds, "paused": paused, "stalled": stalled}
        ask(tab, "step", actions=[4, 4], times=times)
    columns = ["seconds", "seconds.paused", "seconds.stalled", "pace"]
    assert ok.load_study(host.results).loc[0, columns].tolist() == [10, 6, 3, 0.5]


def test_a_round_that_could_not_be_saved_is_kept_until_it_can(host, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    tab = host.tab("p1")
    with monkeypatch.context() as disk:
        disk.setattr(Episode, "save", full)
        assert "No space" in cook(tab, 1, 1, 1)
    assert ok.load_study(host.results).empty
    ask(tab, "step", actions=[])
    assert at(tab) == ("questions", 1) and len(ok.load_study(host.results)) == 1


def test_a_comment_stays_text_in_the_frame_and_in_a_spreadsheet(host):
    tab = host.tab("007")
    cook(tab, 0, 0, 0)
    ask(tab, "answer", number=1, ratings=[1], comment='=SUM(1,2)\n"é" \ud83d')
    table = ok.load_study(host.results, csv=host.home / "table.csv")
    assert table.loc[0, ["participant", "comment"]].tolist() == ["007", '=SUM(1,2)\n"é" ?']
    assert pd.read_csv(host.home / "table.csv").loc[0, "comment"] == '\'=SUM(1,2)\n"é" ?'
    assert (host.home / "table.csv").read_bytes().startswith(BOM_UTF8)  # Or Excel breaks accents.


@pytest.mark.parametrize("code", ["", " ", "..", "a/b", "a\\b", "-1", "=1", "a\nb", "é", "a" * 33])
def test_a_code_that_is_no_plain_name_makes_no_file(host, code):
    before = contents(host.home)
    with pytest.raises(ok.KitError, match="A code has 1 to 32 characters"):
        join(host.results, host.study, code, returning=False)
    assert contents(host.home) == before


def test_people_who_arrive_at_once_get_an_order_each_and_a_removed_one_is_replaced(host):
    def arrive(code):
        return join(host.results, host.study, code, returning=False)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(arrive, "aabbccdd")).count(None) == 4
    everyone = participants(host.results)
    assert [each.entry.arrival for each in everyone] == [1, 2, 3, 4]
    assert [each.entry.rounds[0].partner for each in everyone] == ["secret", "stay"] * 2
    shutil.rmtree(everyone[1].folder)
    assert [arrive(code).entry.arrival for code in "ef"] == [2, 5]


def test_a_study_of_which_only_the_header_was_copied_goes_on_with_a_note(host, capsys):
    shutil.rmtree(join(host.results, host.study, "p1", returning=False).folder)
    assert host.start() == host.study
    assert "no participant for arrival 1." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "change", "named"),
    [
        ("pilot.toml", lambda path: path.write_text(STUDY.replace("More", "Else")), "comment"),
        ("room.txt", lambda path: path.write_text("WPWWW\nO1.2X\nWWBWW"), "a kitchen's file"),
        ("secret", lambda path: ok.load_policy(path).compact().save(path), "a partner's weights"),
    ],
)
def test_a_study_can_change_only_until_somebody_takes_part(host, name, change, named):
    original = (host.home / name).read_bytes()
    change(host.home / name)
    join(host.results, host.start(), "p1", returning=False)
    host.file.write_text(host.file.read_text() + "# A remark changes nothing.")
    host.start()
    saved = contents(host.results)
    (host.home / name).write_bytes(original)
    with pytest.raises(ok.KitError, match=f"changed since people took part in it: {named}\\."):
        host.start()
    assert contents(host.results) == saved
