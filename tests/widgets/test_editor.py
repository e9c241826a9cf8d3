import re

import jax
import pytest
from helpers import STORED, level, train
from hypothesis import given, settings
from hypothesis import strategies as st

import ocued_kit as ok
from ocued_kit.envs import kitchen, maze
from ocued_kit.widgets import CurriculumExplorer, LevelEditor

ROOM = level("WWPWWW", "O2   X", "W   1W", "WWBWWW")
NO_POT = ["WWWWWW", "O2...X", "W....W", "WWBWWW"]


def ask(widget, do, **arguments):
    """Make a request as the page does, and give the answer."""
    widget._answer(widget, {"do": do, "id": 0, **arguments}, [])
    return {"failed": False} | widget._reply


def draw(editor, draft):
    return ask(editor, "draw", draft=draft, revision=editor._verdict["revision"])


def shown(editor):
    return editor._verdict["draft"]


def save(editor, name, replace=False):
    return ask(editor, "save", name=str(name), replace=replace, revision=editor._revision)


def test_the_level_is_read_set_and_observed_and_goes_straight_into_training():
    editor, seen = LevelEditor(ROOM), []
    editor.observe(lambda change: seen.append(change.new), "level")
    assert editor.level == ROOM
    editor.level = "Coord_Ring"
    editor.level = ROOM.to_text()
    assert seen == [kitchen.load_level("coord_ring").padded(5, 5), ROOM]
    run = train(levels=editor.level)
    assert len(ok.evaluate(run.policy, editor.level, episodes=1)) == 1


def test_a_half_drawn_level_says_what_it_lacks_and_reaches_no_observer():
    editor, seen = LevelEditor(ROOM), []
    editor.observe(seen.append, "level")
    draw(editor, NO_POT)
    with pytest.raises(ok.KitError, match="missing: pot, chef 1"):
        ok.evaluate("stay", editor.level)
    for request in ("try", "edit"):
        assert "missing: pot, chef 1" in ask(editor, request)["notice"]
    assert seen == [] and shown(editor) == NO_POT
    editor.level = ROOM  # The same as the last whole one.
    assert editor.level == ROOM


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 2), st.integers(0, 5), st.sampled_from(".WOBPX12"))))
def test_whatever_is_painted_survives_being_copied_as_text(dabs):
    rows = [list(row) for row in NO_POT]
    for row, column, letter in dabs:
        if letter not in ".12" or 0 < column < 5:
            rows = [["." if old == letter and old in "12" else old for old in r] for r in rows]
            rows[row][column] = letter
    draft = ["".join(row) for row in rows]
    editor = LevelEditor(ROOM, "stay")
    assert not ask(editor, "paste", text="\n".join(draft))["failed"]
    assert shown(editor) == draft


@pytest.mark.parametrize("start", [ROOM, maze.load_level("Labyrinth")], ids=["kitchen", "maze"])
def test_every_generator_and_random_edits_give_other_whole_levels(start):
    editor = LevelEditor(start)
    levels = [editor.level]
    for name in editor._setup["starts"]["new"] * 2:
        ask(editor, "start", name=name)
        levels.append(editor.level)
    ask(editor, "edit")
    assert len({*levels, editor.level}) == len(levels) + 1


def test_the_shading_is_each_chefs_reach():
    verdict = LevelEditor(level("WWPWW", "O2W1X", "W W W", "WBWPW"))._verdict
    assert verdict["reach"] == [[[1, 3], [2, 3]], [[1, 1], [2, 1]]]
    assert "onions and plates must cross" in verdict["text"]


def test_painting_and_resizing_compile_nothing(caplog):
    editor = LevelEditor(ROOM)
    with jax.log_compiles():
        for width in range(3, 30):
            wall = "W" * width
            draw(editor, [f"WPB{wall}", "O12" + "." * (width - 1) + "X", f"WWW{wall}"])
            assert editor._verdict["state"] == "solvable"
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
    assert "Compiling" in caplog.text


def test_a_file_is_replaced_only_when_confirmed_and_bad_input_loses_nothing(tmp_path):
    editor, path = LevelEditor(ROOM), tmp_path / "notes.txt"
    path.write_text("my notes")
    assert [save(editor, path)["exists"] for _ in range(2)] == [str(path)] * 2
    assert all(ask(editor, "load", name=str(name))["failed"] for name in (path, "absent"))
    causes = {tmp_path: "is a folder", " ": "Type a", "~kitchen.txt": "home folder"}
    for name, cause in (causes | {tmp_path / "mine.PNG": "saved as a .txt file"}).items():
        assert cause in save(editor, name)["notice"]
    assert "at least 3" in ask(editor, "paste", text="WWW")["notice"]
    assert "limit" in ask(editor, "paste", text="W" * 100_001)["notice"]
    for wrong in (maze.load_level("Labyrinth"), "test", "nowhere", "~no.txt", "x" * 5000, None):
        with pytest.raises(ok.KitError):
            editor.level = wrong
    assert editor.level == ROOM and path.read_text() == "my notes"
    save(editor, path, replace=True)
    assert kitchen.load_level(path) == ROOM


def test_a_drawing_that_another_level_overtook_is_not_reported_as_saved(tmp_path):
    editor, path = LevelEditor(ROOM), tmp_path / "mine.txt"
    seen = editor._verdict["revision"]  # A busy kernel leaves the page at this revision.
    editor.level = "coord_ring"
    ask(editor, "draw", draft=NO_POT, revision=seen)
    reply = ask(editor, "save", name=str(path), replace=False, revision=seen)
    assert reply["notice"].startswith("Not saved") and not path.exists()
    draw(editor, NO_POT)
    save(editor, path)
    assert path.read_text().split() == NO_POT


@pytest.mark.parametrize(("own", "other"), [("kitchen", "maze"), ("maze", "kitchen")])
def test_a_level_of_the_other_kind_leads_to_its_editor_even_with_a_mistake_in_it(
    own, other, tmp_path
):
    editor, whole = LevelEditor(own), LevelEditor(other).level
    before, faulty = shown(editor), whole.to_text()[:-1] + "?"
    for text in (whole.to_text(), faulty):
        (tmp_path / "other.txt").write_text(text)
        replies = ask(editor, "paste", text=text), ask(editor, "load", name=f"{tmp_path}/other.txt")
        assert all(f'LevelEditor("{other}")' in reply["notice"] for reply in replies)
    assert shown(editor) == before
    with pytest.raises(ok.KitError) as expected:
        type(whole).from_text(faulty)
    with pytest.raises(ok.KitError, match=re.escape(str(expected.value))):
        LevelEditor(faulty)


def test_a_saved_drawing_of_either_kind_reopens_whole_or_half_drawn(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    editor = LevelEditor("Labyrinth")
    assert editor.level == maze.load_level("Labyrinth")
    for draft in (NO_POT, [row.replace("G", ".") for row in shown(editor)]):
        (tmp_path / "half.txt").write_text("\n".join(draft))
        assert shown(LevelEditor("~/half.txt")) == draft


def test_a_maze_policy_makes_a_maze_editor_and_its_trail_counts_every_step():
    editor = LevelEditor("Labyrinth", STORED / "format-1" / "maze.safetensors")
    ask(editor, "try")
    (trail,) = editor._trial["trails"]
    assert sum(move[-1] for move in trail) == len(editor.episode.rewards)
    with pytest.raises(ok.KitError, match="for the kitchen cannot play"):
        editor.policy = "chef"
    with pytest.raises(ok.KitError, match="two agents"):
        editor.partner = "stay"
    editor.policy = None
    assert not editor._players["canTry"]


@pytest.mark.parametrize(("name", "policy"), [("Labyrinth", "walker"), (None, "chef-detour")])
def test_a_shipped_policy_plays_unless_another_is_named(name, policy):
    assert LevelEditor(name).policy.fingerprint() == ok.load_policy(policy).fingerprint()


def test_a_try_in_a_maze_says_who_played_and_whether_it_reached_the_goal():
    def forward(seen):
        return 2

    editor = LevelEditor("\n".join([">....G" + "." * 7] + ["." * 13] * 12), policy="stay")
    ask(editor, "try")
    assert editor._trial["text"] == "stay did not reach the goal in 450 steps."
    editor.policy = forward
    ask(editor, "try")
    assert editor._trial["text"] == "forward reached the goal in 5 steps, and earned 0.99."
    assert not ask(editor, "replay")["failed"]
    ask(editor, "edit")
    assert "play this drawing first" in ask(editor, "replay")["notice"]


def test_a_run_is_a_policy_or_a_partner_and_a_refused_partner_changes_nothing(tiny_run):
    editor = LevelEditor(ROOM, tiny_run, partner=tiny_run)
    assert isinstance(editor.policy, ok.Policy) and editor._players["partner"] == "your policy"
    ask(editor, "partner", name="stay")
    for wrong in (None, "person", "held-out"):
        with pytest.raises(ok.KitError, match="partner"):
            editor.partner = wrong
    assert editor.partner == editor._players["partner"] == "stay"
    ask(editor, "partner", name="your policy")
    assert isinstance(editor.partner, ok.Policy)


def test_levels_open_without_padding_but_a_drawing_keeps_its_size():
    editor = LevelEditor("cramped_room")
    assert editor.level.padded(6, 9) == kitchen.load_level("cramped_room")
    assert editor.level.size == (4, 5)
    editor.level = ROOM.padded(9, 9).to_text()
    ask(editor, "edit")
    assert editor.level.size == (9, 9)


def test_the_chefs_have_the_numbers_that_they_have_in_text():
    editor = LevelEditor("WWPWW\nO..1O\nW...W\nWBWXW")
    assert editor._verdict["text"] == "Still missing: chef 2."


def test_the_explorer_takes_a_run_without_scores_and_an_editor_of_yours(tiny_run):
    editor = LevelEditor(ROOM)
    (gallery,) = CurriculumExplorer(tiny_run, editor).children
    ask(gallery, "open", time=0, card=1)
    opened = kitchen.Level.from_text(tiny_run.snapshots["level"][1])
    assert editor.level.padded(*opened.size) == opened
    with pytest.raises(ok.KitError, match="snapshot_every"):
        CurriculumExplorer(STORED / "format-1" / "run")
