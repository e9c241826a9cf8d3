"""Each widget in a real JupyterLab, driven as a person would drive it."""

import re

import numpy as np
import pytest
from lab import PATIENCE, open_lab, until
from playwright.sync_api import expect
from scipy import ndimage

from ocued_kit.envs import kitchen
from ocued_kit.widgets.base import script
from ocued_kit.widgets.editor import draft_of

expect.set_options(timeout=1000 * PATIENCE)
ROOM = ["WWPWWW", "O1...X", "W...2W", "WWBWWW"]
SETUP = f"""
import ocued_kit as ok
from ocued_kit.envs import kitchen, maze
from ocued_kit.widgets import *
room = kitchen.Level.from_text({chr(10).join(ROOM)!r})
def broken(seen): raise ValueError("Burnt")
"""
KEYS = {"^": "ArrowUp", "v": "ArrowDown", ">": "ArrowRight", "<": "ArrowLeft"}
KEYS |= {"!": "Space", ".": "Period"}
SOUP = "<!>^!" * 3 + "vv!^" + "." * 17 + "!>>>!"


@pytest.fixture(scope="module")
def opened(tmp_path_factory, chromium):
    with open_lab(tmp_path_factory.mktemp("lab")) as lab:
        lab.show(SETUP, widgets=0)
        yield lab


@pytest.fixture
def lab(opened):
    yield opened
    opened.delay(0)
    errors, opened.errors[:] = list(opened.errors), []
    assert errors == []


def drag(widget, *cells, size=(4, 6), button="left"):
    box, mouse = widget.locator("canvas").first.bounding_box(), widget.page.mouse
    for index, (row, column) in enumerate(cells):
        x, y = (column + 0.5) / size[1], (row + 0.5) / size[0]
        mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if index == 0:
            mouse.down(button=button)
    mouse.up(button=button)


def click(widget, name):
    widget.get_by_role("button", name=name, exact=True).click()


def type_keys(lab, *keys):
    for key in keys:
        lab.page.keyboard.press(KEYS.get(key, key))


def picture(widget):
    return widget.locator("canvas").first.evaluate("canvas => canvas.toDataURL()")


def drawing(widget):
    """The rows that the page has."""
    widget.locator("details").first.evaluate("e => (e.open = true)")
    click(widget, "Show the drawing as text")
    return widget.get_by_label("Level text").input_value().split()


def holds(lab, rows, editor="editor"):
    """Wait until Python has this level."""
    same = f"{editor}.level == kitchen.Level.from_text({chr(10).join(rows)!r})"
    until(lambda: lab.python(f"{editor}._verdict['draft']") == rows and lab.python(same))


def test_a_painted_level_is_read_back_and_each_stroke_is_undone_whole(lab):
    widget = lab.show("editor = LevelEditor(room); editor")
    click(widget, "Counter")
    drag(widget, (1, 2), (1, 4))
    drag(widget, (2, 4), (2, 3), (2, 2), (2, 1))  # Chef 2, which leaves no trace on its way.
    painted = ["WWPWWW", "O1WWWX", "W2...W", "WWBWWW"]
    holds(lab, painted)
    expect(widget).to_contain_text("neither chef can reach any pot or serving hatch")
    click(widget, "Undo")
    click(widget, "Undo")
    holds(lab, ROOM)
    type_keys(lab, "Control+y", "Control+Shift+z")
    holds(lab, painted)
    drag(widget, (1, 3), (0, 3), button="right")  # The border stays closed.
    holds(lab, ["WWPWWW", "O1W.WX", "W2...W", "WWBWWW"])
    click(widget, "Pot")
    drag(widget, (2, 4))
    drag(widget, (2, 1), (2, 3), (2, 4), (1, 4), (1, 1))  # Chef 2 stays on the last free floor.
    holds(lab, ["WWPWWW", "O1W.WX", "W..2PW", "WWBWWW"])


def test_the_editor_works_by_keyboard_alone_and_no_shortcut_fires(lab):
    widget = lab.show("editor = LevelEditor(room); editor")
    cells = lab.cells()
    widget.get_by_role("button", name="Chef 2").focus()
    type_keys(lab, "Tab", "5", "v", "!", "2", "Shift+ArrowRight", "Shift+ArrowRight", "Delete")
    type_keys(lab, *"abddmx")
    holds(lab, ["WWPWWW", "O1...X", "WPW.2W", "WWBWWW"])
    widget.get_by_role("button", name="Random edits").focus()
    type_keys(lab, "Tab", "^", "Tab", "^")  # The rows and the columns.
    holds(lab, ["WWPWWWW", "O1....X", "WPW.2.W", "WWW...W", "WWBWWWW"])
    type_keys(lab, *["Shift+Tab"] * 4, "!")  # Space presses Undo, and does not paint.
    holds(lab, ["WWPWWW", "O1...X", "WPW.2W", "WWW..W", "WWBWWW"])
    assert lab.cells() == cells


def test_a_busy_kernel_gets_what_is_on_the_screen_in_the_order_of_the_clicks(lab):
    widget = lab.show("editor = LevelEditor(room); editor")
    widget.get_by_label("File").fill("busy.txt")
    painted = ["WWPWWW", "O1WWWX", "W.W.2W", "WWBWWW"]
    with lab.busy():
        for cell in [(1, 2), (1, 3), (1, 4), (2, 2)]:
            drag(widget, cell)
        click(widget, "Save")
        lab.queue("seen = editor.level.to_text()")
        drag(widget, (2, 1))
        click(widget, "Load")
        widget.get_by_label("File").fill("copy.txt")
        type_keys(lab, "Enter")  # It saves what Load brings, which is not on the screen yet.
        drag(widget, (2, 3))  # On a drawing that is about to be replaced.
        expect(widget).to_contain_text("Waiting for Python")
    expect(widget).to_contain_text("Undo brings yours back")
    for name in ("busy.txt", "copy.txt"):
        assert (lab.folder / name).read_text().split() == painted
    assert lab.python("kitchen.Level.from_text(seen) == editor.level")
    holds(lab, painted)
    click(widget, "Undo")
    holds(lab, ["WWPWWW", "O1WWWX", "WWWW2W", "WWBWWW"])


def test_two_views_of_an_editor_show_one_drawing_over_a_slow_link(lab):
    first, second = lab.show("editor = LevelEditor(room); display(editor, editor)", widgets=2).all()
    lab.delay(300)
    drag(first, (1, 2), (1, 3), (1, 4))
    click(first, "Undo")
    drag(first, (2, 1))
    holds(lab, ["WWPWWW", "O1...X", "WW..2W", "WWBWWW"])
    drag(second, (2, 2))
    holds(lab, ["WWPWWW", "O1...X", "WWW.2W", "WWBWWW"])
    assert drawing(first) == drawing(second) == ["WWPWWW", "O1...X", "WWW.2W", "WWBWWW"]


def test_a_file_is_replaced_only_by_a_button_of_its_own(lab):
    widget, path = lab.show("LevelEditor(room)"), lab.folder / "notes.txt"
    path.write_text("my notes")
    widget.get_by_label("File").fill(path.name)
    widget.get_by_role("button", name="Save").dblclick()
    click(widget, "Keep it")
    for _ in range(2):
        click(widget, "Save")
        expect(widget).to_contain_text("Not saved: notes.txt exists.")
    drag(widget, (1, 2))
    assert path.read_text() == "my notes"
    click(widget, "Replace it")
    expect(widget).to_contain_text("Saved notes.txt.")
    assert path.read_text().split()[1] == "O1W..X"
    assert widget.evaluate("e => e.matches(':focus-within')")  # Though that button is gone.


def test_resizing_moves_the_border_and_loses_nothing_in_silence(lab):
    rows = ["WWPWW", "O1.2O", "W...W", "WBWXW"]
    padded = f"kitchen.Level.from_text({chr(10).join(rows)!r}).padded(6, 9).to_text()"
    widget = lab.show(f"LevelEditor({padded})")

    def resize(rows, columns):
        for label, count in [("Rows", rows), ("Columns", columns)]:
            widget.get_by_label(label).fill(str(count))
            type_keys(lab, "Enter")
        return drawing(widget)

    taller = [*rows[:3], "W...W", rows[3]]
    assert resize(7, 9) == [row.ljust(9, "W") for row in [*taller, "", ""]]
    assert resize(5, 5) == taller
    assert resize(4, 6) == ["WWPWWW", "O1.2.O", "W....W", "WBWXWW"]
    assert resize(4, 4) == ["WWPW", "O12O", "W..W", "WBXW"]
    expect(widget).to_contain_text("Moved to fit: chef 2, serving hatch.")
    widget.get_by_label("Columns").fill("3")
    drag(widget, (2, 1), size=(4, 4))  # This click applies the size, and paints nothing.
    assert drawing(widget) == ["WPW", "O1O", "W2X", "WBW"]
    widget.get_by_label("Rows").fill("3")
    click(widget, "Save")
    expect(widget).to_contain_text("Saved")
    expect(widget).to_contain_text("Dropped, until you undo: chef 2, serving hatch.")


def test_no_resize_joins_or_splits_rooms_in_silence(lab):
    def rooms(draft):
        return ndimage.label(np.isin([list(row) for row in draft], list(".12")))[1]

    drafts = [draft_of(name, "kitchen") for name in kitchen.Kitchen().level_sets()["test"]]
    sizes = [(rows, columns) for rows in range(3, 11) for columns in range(3, 11)]
    cases = [(draft, *size) for draft in drafts for size in sizes]
    palette = [tool._replace(sprites=[])._asdict() for tool in kitchen.Kitchen().palette().tools]
    results = lab.page.evaluate(
        """async ([source, palette, cases]) => {
            const blob = new Blob([source], { type: "text/javascript" });
            const { resized } = await import(URL.createObjectURL(blob));
            return cases.map((own) => resized({ palette }, ...own));
        }""",
        [script("resize.js"), palette, cases],
    )
    assert max(map(rooms, drafts)) > 1
    for (draft, rows, columns), made in zip(cases, results, strict=True):
        assert made["isCut"] or rooms(made["draft"]) == rooms(draft)
        assert not (made["isCut"] and rows >= len(draft) and columns >= len(draft[0]))
        before, after = (len(re.findall("[^W.]", "".join(d))) for d in (draft, made["draft"]))
        assert after + len(made["dropped"]) == before


def test_the_controls_stay_where_they_are_and_fit_a_small_screen(lab):
    widget = lab.show("editor = LevelEditor(room); editor")
    widget.evaluate("e => (e.style.width = '590px')")  # At 1024 by 768, beside the file browser.
    controls = widget.locator("button:visible, select, input")

    def places():
        return controls.evaluate_all("all => all.map((e) => [e.offsetLeft, e.offsetTop])")

    before = places()
    for size in [(32, 6), (4, 32), (32, 32)]:
        lab.python(f"setattr(editor, 'level', room.padded(*{size}).to_text())")
        expect(widget.get_by_label("Columns")).to_have_value(str(size[1]))
        assert places() == before and widget.bounding_box()["height"] < 600


def test_the_notebook_keeps_its_shortcuts_and_a_new_editor_offers_the_drawing_back(lab):
    widget = lab.show("editor = LevelEditor(room); old = editor.model_id; editor")
    drag(widget, (2, 1), (2, 3))
    painted, old = drawing(widget), lab.python("old")
    widget.locator("canvas").first.focus()
    type_keys(lab, "Control+s")
    until(lambda: "old = editor" in (lab.folder / "widgets.ipynb").read_text())
    for _ in range(12):  # More levels are opened than the browser keeps.
        click(widget, "Open")
    lab.python("setattr(editor, 'level', 'coord_ring') or globals().update(first=editor)")
    opened = draft_of("coord_ring", "kitchen")
    until(lambda: drawing(widget) == opened)
    type_keys(lab, "^", "Shift+Enter")
    until(lambda: lab.python("old") != old)
    holds(lab, opened, "first")
    drag(widget, (1, 4))  # Painting in the new one does not cost the earlier drawing.
    for number, earlier in [(1, opened), (2, painted)]:
        click(widget, f"Bring back earlier drawing {number}")
        holds(lab, earlier)


def test_a_half_drawn_level_is_named_saved_and_loaded_and_text_stays_text(lab):
    widget = lab.show("editor = LevelEditor(room); editor")
    drag(widget, (0, 2))
    expect(widget).to_contain_text("Still missing: pot.")
    click(widget, "▶ Let the policy play")
    expect(widget).to_contain_text("The drawing is not a level yet")
    name = "<img src=x onerror=alert(1)>.txt"
    widget.get_by_label("File").fill(name)
    click(widget, "Save")
    expect(widget).to_contain_text(f"Saved {name}.")
    assert widget.locator(".ok-notice *").count() == 0

    widget.get_by_text("Paste or copy text").click()
    widget.get_by_label("Level text").fill("WWPWW\nOA<AX\nWWBWW")
    click(widget, "Use this text")
    expect(widget).to_contain_text("'<' is not a symbol")
    widget.get_by_label("Level text").fill("Mine\n  xxpxx\n  o2 1s\n  xxdxx")
    click(widget, "Use this text")
    holds(lab, ["WWPWW", "O2.1X", "WWBWW"])
    click(widget, "Load")
    expect(widget).to_contain_text("Still missing: pot.")
    click(widget, "Pot")
    drag(widget, (0, 2))
    holds(lab, ROOM)


def test_one_click_plays_the_policy_and_draws_where_it_walked(lab):
    widget = lab.show("editor = LevelEditor(room); editor")
    widget.get_by_label("Start from").select_option("coord_ring")
    click(widget, "Open")
    until(lambda: lab.python("editor.level.padded(6, 9) == kitchen.load_level('coord_ring')"))
    expect(widget.locator(".ok-verdict")).to_have_attribute("data-state", "solvable")
    before = picture(widget)
    with lab.busy():
        click(widget, "▶ Let the policy play")
        expect(widget.get_by_role("progressbar")).to_be_visible()
    expect(widget).to_contain_text("Walked")
    expect(widget.get_by_role("progressbar")).to_be_hidden()
    earned = lab.python("int(editor.episode.rewards.sum())")
    expect(widget).to_contain_text(f"chef-detour beside itself earned {earned} in 400 steps.")
    assert earned > 100 and picture(widget) != before
    click(widget, "Replay")
    widget.get_by_role("slider").fill("399")
    widget.get_by_label("The episode").click()
    type_keys(lab, "Delete", ">")  # These are for the replay, and erase nothing.
    expect(widget).to_contain_text(f"step 400 of 400, return {earned}")
    drag(widget, (3, 3), size=(5, 5))
    expect(widget.get_by_role("slider")).to_have_count(0)
    lab.python("setattr(editor, 'partner', broken)")
    click(widget, "▶ Let the policy play")
    expect(widget).to_contain_text("Burnt")
    widget.get_by_label("Partner").select_option("stay")
    expect(widget).not_to_contain_text("Burnt")
    click(widget, "▶ Let the policy play")
    assert lab.python("set(editor.episode.actions[:, 1].tolist()) == {kitchen.STAY}")


def test_a_maze_is_edited_and_its_walker_is_turned(lab):
    rows = ["." * 13] * 12 + [">..........." + "G"]
    widget = lab.show(f"editor = LevelEditor(maze.load_level({chr(10).join(rows)!r})); editor")
    expect(widget).to_contain_text("the goal is 12 cells away")
    expect(widget).to_contain_text('To draw a kitchen, run LevelEditor("kitchen")')
    drag(widget, (0, 5), (12, 5), size=(13, 13))
    expect(widget).to_contain_text("Not solvable")
    click(widget, "Walker")
    drag(widget, (12, 0), size=(13, 13))
    until(lambda: lab.python("editor.level.to_text()").endswith("\nv....#......G"))
    assert lab.python("int(editor.level.walls.sum())") == 13


def test_a_soup_is_delivered_by_keyboard_and_the_game_is_saved_and_replayed(lab):
    widget = lab.show("play = Play(room, 'stay', real_time=False); play")
    cells = lab.cells()
    lab.page.evaluate("document.activeElement.blur()")  # As if from outside the notebook.
    widget.get_by_text("Click the kitchen and move").click()
    lab.page.evaluate("() => new Promise((go) => requestAnimationFrame(() => setTimeout(go)))")
    type_keys(lab, *SOUP, *"bmxz", "Delete", "a", "d", "d")  # The last three are moves as well.
    expect(widget).to_contain_text(f"{400 - len(SOUP) - 3} steps left")
    expect(widget).to_contain_text("Score 20")
    assert lab.cells() == cells
    click(widget, "Save")
    expect(widget).to_contain_text("Saved my_game.safetensors.")
    assert lab.python("int(ok.load_episode('my_game.safetensors').rewards.sum())") == 20
    click(widget, "Replay")
    widget.get_by_role("slider").fill(str(len(SOUP)))
    expect(widget).to_contain_text(f"step {len(SOUP)} of {len(SOUP) + 3}, return 20")
    click(widget, "Restart")
    expect(widget).to_contain_text("400 steps left")
    expect(widget.get_by_role("slider")).to_have_count(0)


def test_keys_move_the_chef_unless_the_replay_has_them_and_no_stray_letter_ends_the_game(lab):
    widget = lab.show("play = Play(room, 'stay', real_time=False); play")
    cells = lab.cells()
    widget.get_by_label("File").fill("clicked.safetensors")
    for name, key in [("Partner", "s"), ("You are", "v"), ("Pace", "!")]:
        widget.get_by_label(name).click()
        type_keys(lab, "Escape", key)  # The first closes its list.
    click(widget, "Save")
    type_keys(lab, "v")
    click(widget, "Replay")
    expect(widget.locator(".ok-below")).to_be_focused()
    type_keys(lab, "s", ">")  # These are for the replay, and move no chef.
    expect(widget).to_contain_text("step 1 of 4")
    click(widget, "Close")
    type_keys(lab, "!")
    widget.get_by_label("Partner").focus()
    type_keys(lab, "r")  # The drop-down jumps to `random`.
    expect(widget).to_contain_text("This change ends the game")
    type_keys(lab, "v")
    expect(widget.get_by_label("Partner")).to_have_value("stay")
    assert lab.python("play.episode.actions[:, 0].tolist()") == [1, 1, 5, 1, 5, 1]
    assert lab.python("play.partner, play.seat, play.real_time") == ("stay", 0, False)
    assert lab.cells() == cells
    widget.get_by_label("You are").select_option("Chef 2")
    click(widget, "New game")
    assert lab.python("play.seat, play._frame['steps']") == (1, 0)
    lab.python("setattr(play, 'partner', broken)")
    type_keys(lab, "v")
    expect(widget).to_contain_text("Burnt")
    lab.python("setattr(play, 'partner', 'stay')")
    expect(widget).not_to_contain_text("Burnt")


def test_no_key_is_lost_to_a_restart_a_slow_link_or_a_busy_kernel(lab):
    """Turn by turn. In real time a game waits for a silent kernel, as test_served.py shows."""
    widget = lab.show("play = Play(room, 'stay', real_time=False); play")
    moves = "[a for a in {}.actions[:, 0].tolist() if a != kitchen.STAY]"
    lab.delay(300)
    click(widget, "Restart")
    type_keys(lab, *"sddawd")
    until(lambda: lab.python("play._frame['steps']") >= 6)
    click(widget, "Replay")  # It pauses, and plays the keys that still wait.
    assert lab.python(moves.format("play.episode")) == [1, 2, 2, 3, 0, 2]
    lab.delay(0)
    widget.get_by_label("File").fill("keys.safetensors")
    with lab.busy():
        click(widget, "Restart")
        type_keys(lab, *"dsaewd")
        click(widget, "Save")
    expect(widget).to_contain_text("Saved")
    saved = "ok.load_episode('keys.safetensors')"
    assert lab.python(moves.format(saved)) == [2, 1, 3, 5, 0, 2]


def test_real_time_runs_by_itself_until_it_is_paused_left_or_over(lab):
    widget = lab.show("play = Play(room, seat=1); play")

    def steps():
        return lab.python("play._frame['steps']")

    click(widget, "Start")
    until(lambda: steps() > 3)
    margin = lab.page.locator(".jp-InputPrompt").first
    for stop in (lambda: type_keys(lab, "p"), margin.click, widget.get_by_label("File").click):
        stop()
        expect(widget).to_contain_text("Paused")
        before = steps()
        lab.page.wait_for_timeout(800)
        assert steps() <= before + 1  # One may have been under way.
        click(widget, "Chef 2: left")
        until(lambda before=before: steps() > before + 3)
    assert lab.python("play.episode.actions[:, 1].tolist().count(kitchen.LEFT)") == 3
    lab.page.keyboard.down("w")
    until(lambda: lab.python("play.episode.actions[-3:, 1].tolist() == 3 * [kitchen.UP]"))
    lab.page.keyboard.up("w")
    click(widget, "Pause")
    lab.python("[play._game.step([4, 4]) for _ in range(397 - play._frame['steps'])] and None")
    lab.python("play._do_step([4, 4])")  # Only this step is sent to the page.
    click(widget, "Resume")
    expect(widget).to_contain_text("Time is up")
    assert steps() == 400
    click(widget, "Start")
    until(lambda: 0 < steps() < 400)


def test_two_people_share_a_keyboard_and_two_widgets_do_not_interfere(lab):
    code = "a, b = (Play(own, 'stay', real_time=False) for own in (room, [room, 'coord_ring']))"
    code += "; display(a, b)"
    first, second = lab.show(code, widgets=2).all()
    untouched = picture(first)
    expect(first.locator("select[aria-label=Kitchen]")).to_be_hidden()
    second.get_by_role("combobox", name="Kitchen").select_option("coord_ring")
    second.get_by_label("Partner").select_option("person")
    expect(second).to_contain_text("W A S D")
    second.locator("canvas").click()
    expect(second).to_contain_text("Both chefs to move.")
    type_keys(lab, "s", "^", "<", "!")
    expect(second).to_contain_text("Chef 1 to move. Chef 2 has chosen ← Use.")
    type_keys(lab, "Backspace", "e")
    expect(second).to_contain_text("Both chefs to move.")
    expect(second).to_contain_text("398 steps left")
    assert lab.python("b.episode.actions.tolist()") == [[1, 0], [5, 3]]
    assert lab.python("b.episode.states[0].level == kitchen.load_level('coord_ring')")
    assert lab.python("a._frame['steps'], a.partner") == (0, "stay")
    assert picture(first) == untouched


def test_a_replay_is_scrubbed_with_no_call_to_the_kernel(lab):
    widget = lab.show(
        "seen = ok.watch('chef-detour', ['coord_ring', room]); replay = Replay(seen); replay"
    )
    earned = lab.python("int(seen.episodes['coord_ring'].rewards[:250].sum())")
    seat = "replay._data['episodes'][0]['seats'][1]"
    value, use = lab.python(f"{seat}['values'][250], {seat}['chances'][250][5]")
    lab.page.evaluate("""() => {
        window.sent = 0;
        const { kernel } = window.jupyterapp.shell.currentWidget.sessionContext.session;
        const count = (_, { msg }) => (window.sent += msg.header.msg_type == "comm_msg");
        kernel.anyMessage.connect(count);
    }""")
    first = picture(widget)
    widget.get_by_role("slider").fill("248")
    type_keys(lab, ">")
    click(widget, "Step forward")
    expect(widget).to_contain_text(f"step 250 of 400, return {earned}")
    chef = widget.locator(".ok-player").nth(1)
    numbers = chef.locator(".ok-number").all_inner_texts()
    assert float(numbers[5].rstrip("%")) == pytest.approx(100 * use, abs=0.51)
    assert float(numbers[6].split()[1]) == pytest.approx(value, abs=0.0051)
    assert picture(widget) != first

    widget.get_by_text("What each view holds").click()
    holding = lab.python("int(seen.episodes['coord_ring'].states[250].holding[0])")
    hands = widget.locator("figure", has_text="holding").first.locator("td").all_inner_texts()
    assert hands[:4].index("1") == holding
    widget.get_by_label("Level").select_option("level-1")
    expect(widget).to_contain_text("step 0 of 400")
    widget.get_by_role("slider").fill("397")
    click(widget, "Play")
    expect(widget).to_contain_text("step 400 of 400")
    assert lab.page.evaluate("window.sent") == 0


def test_the_explorer_opens_a_level_in_the_editor_and_undo_brings_back_the_drawing(lab):
    code = "explorer = CurriculumExplorer(); explorer.editor.level = room; explorer"
    gallery, editor = lab.show(code, widgets=2).all()
    gallery.get_by_role("slider").fill("3")
    best = "(lambda s: s[s['round'] == s['round'].unique()[3]].nlargest(1, 'score').iloc[0])"
    best += "(ok.load_run('example').snapshots)"
    steps, edits, text = lab.python(f"int({best}.steps_learned), int({best}.edits), {best}.level")
    expect(gallery).to_contain_text(f"After {steps:,} steps")
    card = gallery.get_by_role("button").first
    expect(card).to_contain_text(f"{edits} edits")
    card.click()
    until(lambda: lab.python("explorer.editor.level.padded(6, 9).to_text()") == text)
    expect(gallery).to_contain_text("Opened in the editor.")
    click(editor, "Undo")
    holds(lab, ROOM, "explorer.editor")


def test_nothing_sticks_out_at_a_narrow_width_and_the_colours_follow_the_theme(lab):
    code = "display(CurriculumExplorer(), Play(), Replay(ok.watch('chef-detour', room)))"
    widgets = lab.show(code, widgets=4)
    widgets.get_by_text("What each view holds").click()
    colours = "e => [getComputedStyle(e).color, getComputedStyle(e).backgroundColor]"

    def greys():
        return [int(rgb.split(",")[1]) for rgb in widgets.first.evaluate(colours)]

    assert greys()[0] < 60 and greys()[1] > 220
    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    until(lambda: greys()[0] > 220 and greys()[1] < 60)
    for widget in widgets.all():
        widget.evaluate("e => (e.style.width = '300px')")
        assert widget.evaluate("e => e.scrollWidth <= e.clientWidth")


def test_a_restarted_kernel_is_named_and_the_drawing_outlives_it(lab):
    editor, play = lab.show("display(LevelEditor(room), Play(room, 'stay'))", widgets=2).all()
    drag(editor, (2, 2))
    lab.restart()
    for widget in (editor, play):
        expect(widget).to_contain_text("The kernel is gone")
    drag(editor, (1, 4))
    click(editor, "Save")
    widget = lab.show(SETUP + "editor = LevelEditor(room); editor")
    click(widget, "Bring back earlier drawing 1")
    holds(lab, ["WWPWWW", "O1..WX", "W.W.2W", "WWBWWW"])
