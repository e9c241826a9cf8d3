"""Each widget in a real JupyterLab, driven as a person would drive it."""

import os

import pytest
from lab import CHROMIUM, PATIENCE, open_lab, until
from playwright.sync_api import expect

expect.set_options(timeout=1000 * PATIENCE)
ROOM = ["WWPWWW", "O1...X", "W...2W", "WWBWWW"]
SETUP = f"""
import ocued_kit as ok
from ocued_kit.envs import kitchen, maze
from ocued_kit.widgets import *
room = kitchen.Level.from_text({chr(10).join(ROOM)!r})
"""
KEYS = {"^": "ArrowUp", "v": "ArrowDown", ">": "ArrowRight", "<": "ArrowLeft"}
KEYS |= {"!": "Space", ".": "Period"}
SOUP = "<!>^!" * 3 + "vv!^" + "." * 17 + "!>>>!"


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    if CHROMIUM is None:
        reason = "No Chromium or Chrome is on the PATH. Install one, or set OCUED_CHROMIUM."
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    with open_lab(tmp_path_factory.mktemp("lab")) as lab:
        lab.show(SETUP, widgets=0)
        yield lab


@pytest.fixture
def lab(opened):
    yield opened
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


def holds(lab, rows, editor="editor"):
    """Wait until Python has this level."""
    same = f"{editor}.level == kitchen.Level.from_text({chr(10).join(rows)!r})"
    until(lambda: lab.python(f"{editor}._verdict['draft']") == rows and lab.python(same))


def test_a_painted_level_is_read_back_and_each_stroke_is_undone_whole(lab):
    widget = lab.show("editor = LevelEditor(room); editor")
    click(widget, "Counter")
    drag(widget, (1, 2), (1, 4))
    drag(widget, (2, 4), (2, 3), (2, 2), (2, 1))  # Chef 1, which leaves no trace on its way.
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


def test_the_editor_works_by_keyboard_alone_and_no_shortcut_fires(lab):
    widget = lab.show("editor = LevelEditor(room); editor")
    cells = lab.cells()
    widget.get_by_role("button", name="Chef 1").focus()
    type_keys(lab, "Tab", "5", "v", "!", "2", "Shift+ArrowRight", "Shift+ArrowRight", "Delete")
    type_keys(lab, *"abddmx")
    holds(lab, ["WWPWWW", "O1...X", "WPW.2W", "WWBWWW"])
    type_keys(lab, *["Tab"] * 5, "^", "Tab", "^")  # Past four buttons, to the rows and columns.
    holds(lab, ["WWPWWWW", "O1....X", "WPW.2.W", "W.....W", "WWBWWWW"])
    assert lab.cells() == cells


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
    until(lambda: lab.python("editor.level == kitchen.load_level('coord_ring')"))
    expect(widget.locator(".ok-verdict")).to_have_attribute("data-state", "solvable")
    before = picture(widget)
    click(widget, "▶ Let the policy play")
    expect(widget).to_contain_text("Walked")
    earned = lab.python("int(editor.episode.rewards.sum())")
    expect(widget).to_contain_text(f"Return {earned} in 400 steps.")
    assert earned > 100 and picture(widget) != before


def test_a_maze_is_edited_and_its_walker_is_turned(lab):
    rows = ["." * 13] * 12 + [">..........." + "G"]
    widget = lab.show(f"editor = LevelEditor(maze.load_level({chr(10).join(rows)!r})); editor")
    expect(widget).to_contain_text("the goal is 12 cells away")
    drag(widget, (0, 5), (12, 5), size=(13, 13))
    expect(widget).to_contain_text("Not solvable")
    click(widget, "Walker")
    drag(widget, (12, 0), size=(13, 13))
    until(lambda: lab.python("editor.level.to_text()").endswith("\nv....#......G"))
    assert lab.python("int(editor.level.walls.sum())") == 13


def test_a_soup_is_delivered_by_keyboard_and_the_game_is_saved_and_replayed(lab):
    widget = lab.show("play = Play(room, 'stay', real_time=False); play")
    cells = lab.cells()
    widget.locator("canvas").click()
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


def test_real_time_runs_by_itself_until_it_is_paused_left_or_over(lab):
    widget = lab.show("play = Play(room, seat=1); play")

    def steps():
        return lab.python("play._frame['steps']")

    click(widget, "Start")
    until(lambda: steps() > 3)
    for stop in (lambda: type_keys(lab, "p"), lab.page.locator(".jp-InputPrompt").first.click):
        stop()
        expect(widget).to_contain_text("Paused")
        before = steps()
        lab.page.wait_for_timeout(800)
        assert steps() <= before + 1  # One may have been under way.
        click(widget, "Chef 1: left")
        until(lambda before=before: steps() > before + 3)
    assert lab.python("play.episode.actions[:, 1].tolist().count(kitchen.LEFT)") == 2
    click(widget, "Pause")
    lab.python("[play._do_step([4, 4]) for _ in range(398 - play._frame['steps'])] and None")
    click(widget, "Resume")
    expect(widget).to_contain_text("Time is up")
    assert steps() == 400


def test_two_people_share_a_keyboard_and_two_widgets_do_not_interfere(lab):
    code = "a, b = (Play(room, 'stay', real_time=False) for _ in 'ab'); display(a, b)"
    first, second = lab.show(code, widgets=2).all()
    untouched = picture(first)
    second.get_by_label("Partner").select_option("person")
    expect(second).to_contain_text("W A S D")
    second.locator("canvas").click()
    type_keys(lab, "s", "^", "<", "e")
    expect(second).to_contain_text("398 steps left")
    assert lab.python("b.episode.actions.tolist()") == [[1, 0], [5, 3]]
    assert lab.python("a._frame['steps'], a.partner") == (0, "stay")
    assert picture(first) == untouched


def test_a_replay_is_scrubbed_with_no_call_to_the_kernel(lab):
    widget = lab.show(
        "seen = ok.watch('chef', ['coord_ring', room]); replay = Replay(seen); replay"
    )
    earned = lab.python("int(seen.episodes['coord_ring'].rewards[:250].sum())")
    mind = "replay._data['episodes'][0]['seats'][1]"
    value, use = lab.python(f"{mind}['values'][250], {mind}['chances'][250][5]")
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
    chef = widget.locator(".ok-mind").nth(1)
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
    until(lambda: lab.python("explorer.editor.level.to_text()") == text)
    expect(editor.get_by_label("Columns")).to_have_value("9")
    click(editor, "Undo")
    holds(lab, ROOM, "explorer.editor")


def test_nothing_sticks_out_at_a_narrow_width_and_the_colours_follow_the_theme(lab):
    code = "display(CurriculumExplorer(), Play(), Replay(ok.watch('chef', room)))"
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
