"""`ocued play` as a host starts it, and its pages in a real browser."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import pytest
from helpers import STORED
from lab import PATIENCE
from playwright.sync_api import expect, sync_playwright

import ocued_kit as ok
from ocued_kit.envs import kitchen

pytestmark = pytest.mark.slow
expect.set_options(timeout=1000 * PATIENCE)
ROOM = "WWPWWW\nO1...X\nW...2W\nWWBWWW\n"
KEYS = dict(zip("^v><.!", ["w", "s", "d", "a", "q", "Space"], strict=True))
STUDY = """
title = "Soup <b>study</b>"
instructions = "Cook. <script>window.ran = true</script>"
kitchens = ["room.txt"]
partners = ["stay", "random"]
steps = 8
pace = 20
scale = ["No", "A little", "Yes"]
comment = "Anything else?"
questions = { helpful = "Did it help?", fun = "Was it fun?" }
practice = { kitchen = "room.txt", steps = 8 }
"""
COMMENT = '=1+1, "quoted"\n<img src=x onerror="window.ran = true"> 🍲'.ljust(20_000, "é")
# ipywidgets looks for a widget's model for two seconds. This ends them just as the model arrives.
MODEL_COMES_LATE = """
const now = Date.now;
window.WebSocket = class extends WebSocket {
    constructor(...given) {
        super(...given);
        this.addEventListener("message", ({ data }) => {
            const text = typeof data == "string" ? data : new TextDecoder().decode(data);
            if (text.includes("_model_name")) Date.now = () => now() + 2000;
        });
    }
};
"""
# Sends a cell to the page's kernel, and then a question that it does answer.
RUN_A_CELL = """(code) => new Promise((done) => {
    const { kernelId } = JSON.parse(document.getElementById("jupyter-config-data").textContent);
    const socket = new WebSocket(`ws://${location.host}/api/kernels/${kernelId}/channels`);
    const send = (msg_type, content) => socket.send(JSON.stringify({
        header: { msg_type, msg_id: msg_type, session: "test", username: "", version: "5.3" },
        channel: "shell", parent_header: {}, metadata: {}, content,
    }));
    socket.onopen = () => (send("execute_request", { code, silent: false }),
        send("comm_info_request", {}));
    socket.onmessage = ({ data }) => data.includes("comm_info_reply") && done(socket.close());
})"""


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        context = browser.new_context(viewport={"width": 1100, "height": 760})
        context.add_init_script(MODEL_COMES_LATE)
        yield context


@contextmanager
def served(folder, *arguments, stop, port=0):
    """The command runs in `folder`. It must end quietly at `stop`, and leave nothing behind."""
    (temporary := folder / "temporary").mkdir(exist_ok=True)
    (folder / "room.txt").write_text(ROOM)
    (folder / "voila.py").write_text("open('ran', 'w')")
    command = [sys.executable, "-P", "-m", "ocued_kit", "play", f"--port={port}", *arguments]
    environment = os.environ | {"BROWSER": "echo opened %s", "TMPDIR": str(temporary)}
    environment["JUPYTER_RUNTIME_DIR"] = str(folder / "runtime")
    environment.pop("TF_CPP_MIN_LOG_LEVEL", None)  # The command itself must keep XLA quiet.
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as process:
        try:
            lines = [process.stdout.readline() for _ in range(3)]
            assert lines[2].startswith("opened http://127.0.0.1:"), lines
            address, own = lines[2].split()[1], psutil.Process(process.pid)
            assert address in lines[1]
            psutil.wait_procs(own.children(), PATIENCE)  # The "browser" must not pass for a kernel.
            yield SimpleNamespace(address=address, process=own, kernels=lambda: kernels_of(own))
            kernels = kernels_of(own)
        finally:
            process.send_signal(stop)
            printed = process.communicate(timeout=PATIENCE)[0]
    assert process.returncode == 0 and "Traceback" not in printed, printed
    assert kernels and not any(kernel.is_running() for kernel in kernels)
    assert not list(temporary.iterdir()) and not (folder / "ran").exists()


def kernels_of(server):
    return sorted(server.children(), key=lambda kernel: kernel.create_time())


def visit(browser, server, seen):
    """`seen` collects what the server sends, and the page's errors."""
    page = browser.new_page()
    page.set_default_timeout(1000 * PATIENCE)
    page.on("websocket", lambda link: link.on("framereceived", lambda d: seen.sent.append(str(d))))
    page.on("pageerror", lambda error: seen.errors.append(str(error)))
    page.on("response", lambda response: seen.addresses.append(response.url))
    seen.sent.append(page.goto(server.address).text())
    return page


@pytest.fixture
def seen():
    return SimpleNamespace(sent=[], errors=[], addresses=[])


def opens(page):
    """Fail at once if the page shows an error in place of the widget."""
    widget = page.locator(".ok-widget")
    expect(widget.or_(page.get_by_text("Error displaying widget"))).to_be_visible()
    assert widget.count(), page.inner_text("body")


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def shows(page, words):
    expect(page.locator(".ok-widget")).to_contain_text(words)


def enter(page, code):
    page.get_by_label("Your participant code").fill(code)
    page.keyboard.press("Enter")


def cook(page, moves):
    expect(page.locator("canvas")).to_be_focused()
    for move in moves:
        page.keyboard.press(KEYS[move])


def rate(page, *labels):
    for group, label in zip(page.get_by_role("group").all()[1:], labels, strict=False):
        group.get_by_label(label, exact=True).check()
    click(page, "Continue")


def status(server, path, **headers):
    link = HTTPConnection(urlsplit(server.address).netloc, timeout=PATIENCE)
    link.request("GET", path, headers=headers)
    return link.getresponse().status


def test_a_game_is_played_and_saved_and_the_page_reaches_nothing_else(browser, seen, tmp_path):
    ok.load_policy(STORED / "format-1/run").save(tmp_path / "it's mine")
    arguments = ["--level=room.txt", "--partner=it's mine", "--tabs=1"]
    with served(tmp_path, *arguments, stop=signal.SIGINT) as server:
        for path in ("/", "/?token=wrong"):
            assert status(server, path) == 302 and not server.kernels()  # It is sent to log in.
        page = visit(browser, server, seen)
        opens(page)
        expect(page.get_by_label("Partner")).to_have_value("your policy")
        kitchens = page.get_by_role("combobox", name="Kitchen")
        assert kitchens.locator("option").all_inner_texts() == ["room", *kitchen.test_levels()]
        page.get_by_label("Pace").select_option("turn by turn")
        page.locator("canvas").click()
        cook(page, "<!>")
        shows(page, "17 steps left")  # That policy was trained on games of 20.
        page.get_by_label("File").fill("../outside.safetensors")
        click(page, "Save")
        shows(page, "Games are saved in the folder my-games.")
        page.get_by_label("File").fill("first game")
        click(page, "Save")
        shows(page, "Saved")
        (saved,) = tmp_path.rglob("*.safetensors")
        assert saved == tmp_path / "my-games" / "first game.safetensors"
        game = ok.load_episode(saved)
        assert game.actions[:, 0].tolist() == [3, 5, 2] and game.states[2].holding[0] == 1
        kitchens.select_option("coord_ring")
        click(page, "New game")
        shows(page, "20 steps left")
        page.locator("canvas").click()
        cook(page, "^")
        page.get_by_label("File").fill("ring")
        click(page, "Save")
        shows(page, "ring.safetensors")
        ring = ok.load_episode(saved.with_stem("ring"))
        assert ring.states[0].level == kitchen.load_level("coord_ring")

        extra = browser.new_page()
        extra.goto(server.address)
        expect(extra.locator("body")).to_contain_text("Too many tabs are open: the limit is 1.")
        assert len(server.kernels()) == 1
        logins = [cookie for cookie in browser.cookies() if cookie["name"].startswith("username")]
        assert {login["sameSite"] for login in logins} == {"Strict"}  # No other site can use one.

        page.evaluate(RUN_A_CELL, f"open({str(tmp_path / 'ran')!r}, 'w')")
        query = urlsplit(server.address).query
        for name in ("page.json", "Kitchen.ipynb", "room.txt"):
            assert status(server, f"/voila/files/{name}?{query}") == 403
        assert status(server, f"/?{query}", Host="elsewhere.invalid") == 403
        listening = [each for each in server.process.net_connections() if each.status == "LISTEN"]
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
    assert not seen.errors
    site = server.address.partition("?")[0]
    assert all(url.startswith((site, "blob:", "data:")) for url in seen.addresses)


def test_two_people_take_a_study_through_a_crash_and_lose_nothing(browser, seen, tmp_path):
    (tmp_path / "pilot.toml").write_text(STUDY)
    results = tmp_path / "pilot-results"
    with served(tmp_path, "--study=pilot.toml", stop=signal.SIGTERM) as server:
        first = visit(browser, server, seen)
        enter(first, "../007")
        shows(first, "A code has 1 to 32 characters")
        enter(first, "007")
        shows(first, "Cook. <script>")
        click(first, "Begin")
        shows(first, "Practice")
        cook(first, ">")  # In real time, the round then runs to its end by itself.
        shows(first, "Practice is over")
        for key in ("Space", "Enter"):  # They come too late, and must press nothing.
            first.keyboard.press(key)
        click(first, "Continue")
        shows(first, "Round 1 of 2")

        second = visit(browser, server, seen)
        enter(second, "007")
        shows(second, "This code has been used before.")
        enter(second, " Ann ")
        click(second, "Begin")
        cook(second, ">")
        shows(second, "Practice is over")
        click(second, "Continue")
        cook(second, "v")
        first.locator("canvas").click()
        cook(first, "<")
        for page in (first, second):
            shows(page, "Round 1 of 2 is over")
        assert ok.load_study(results)["participant"].tolist() == ["007", "ann"]  # Before a rating.
        own, other = server.kernels()
        second.goto("about:blank")
        other.wait(PATIENCE)

        own.kill()
        shows(first, "Reload it.")
        first.reload()
        shows(first, "Round 1 of 2 is over")
        rate(first, "Yes")
        shows(first, "Choose an answer to each question.")
        first.get_by_label("Anything else?").fill(COMMENT + "abc")
        shows(first, "Up to 20,000 characters. Take out 3 to go on.")
        first.get_by_label("Anything else?").fill(COMMENT)
        rate(first, "Yes", "A little")
        cook(first, "^")
        shows(first, "Round 2 of 2 is over")
        rate(first, "No", "No")
        shows(first, "Thank you")
        assert not first.evaluate("window.ran") and first.title() == "Soup <b>study</b>"

    table = ok.load_study(results).set_index(["participant", "round"])
    assert table["partner"].to_dict() == {
        ("007", 1): "stay",
        ("007", 2): "random",
        ("ann", 1): "random",
    }
    assert table.loc[("007", 1), ["helpful", "fun", "comment"]].tolist() == [3, 2, COMMENT]
    assert table["fun"].isna().tolist() == [False, False, True]
    games = ok.load_games(results).frame().groupby("game")["action_0"].agg(["first", "size"])
    assert games.loc[table["game"]].to_numpy().tolist() == [[3, 8], [0, 8], [1, 8]]
    assert not seen.errors
    messages = [text for text in seen.sent if "Did it help?" in text or "_screen" in text]
    assert messages and not re.search(r'\\*"(stay|random)\\*"', json.dumps(seen.sent))


def test_a_round_waits_for_a_suspended_server_and_answers_outlast_a_stopped_one(
    browser, seen, tmp_path
):
    study = STUDY.replace("steps = 8\n", "steps = 100\n").replace("steps = 8 }", "steps = 0 }")
    (tmp_path / "pilot.toml").write_text(study)
    with served(tmp_path, "--study=pilot.toml", stop=signal.SIGTERM) as server:
        page = visit(browser, server, seen)
        enter(page, "p1")
        click(page, "Begin")
        shows(page, "Move to start")
        server.process.suspend()
        try:
            cook(page, ">" * 8)
            expect(page.get_by_text("The game waits")).to_be_visible()
            cook(page, "v" * 8)
            page.mouse.click(1, 1)  # Outside the frame, which pauses the game.
        finally:
            server.process.resume()
        expect(page.get_by_text("Paused")).to_be_visible()
        page.wait_for_timeout(500)
        page.locator("canvas").click()
        cook(page, "^")
        shows(page, "Round 1 of 2 is over")

    page.get_by_label("Anything else?").fill("Très bien")
    rate(page, "Yes", "No")
    address = server.address
    port = urlsplit(address).port
    with served(tmp_path, "--study=pilot.toml", stop=signal.SIGTERM, port=port) as server:
        assert server.address == address
        gone = page.locator("#jupyter-config-data").evaluate("e => JSON.parse(e.text).kernelId")
        assert status(server, f"/api/kernels/{gone}/channels?{urlsplit(address).query}") == 404
        with page.expect_websocket(lambda link: "execution" in link.url):
            page.reload()
        page.reload()  # An impatient second one, while the first is still loading.
        expect(page.get_by_label("Anything else?")).to_have_value("Très bien")
        click(page, "Continue")
        shows(page, "Round 2 of 2")
        assert "Très bien" not in page.evaluate("JSON.stringify(localStorage)")

    (row,) = ok.load_study(tmp_path / "pilot-results").to_dict("records")
    assert (row["helpful.label"], row["fun.label"], row["comment"]) == ("Yes", "No", "Très bien")
    assert row["seconds.stalled"] >= 1 and row["seconds.paused"] >= 0.5
    assert row["pace"] < 99 / (98 / 20 + 0.8)  # The stall shows in it.
    game = ok.load_episode(tmp_path / "pilot-results" / f"{row['game']}.safetensors")
    moves = [action for action in game.actions[:, 0].tolist() if action != kitchen.STAY]
    assert moves in ([2, 0], [2, 2, 0])  # Of the 16 keys in the stall, at most two were played.
