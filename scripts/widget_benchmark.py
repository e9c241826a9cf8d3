"""Time from a key to the new picture in a local JupyterLab, and compilations while painting.

The peer is the plain way to make such a game: an ipywidgets button, whose callback steps the
kitchen and draws it into an image widget.
"""

import tempfile
from pathlib import Path

import numpy as np
from lab import Lab, open_lab, until

PRESSES = 200
SETUP = """
import ipywidgets, jax
from ocued_kit.envs import kitchen
from ocued_kit.widgets import LevelEditor, Play

compiled = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, *_, **__: event.endswith("backend_compile_duration") and compiled.append(event)
)
"""
PEER = """
env, key = kitchen.Kitchen(), jax.random.key(0)
states = [env.step(key, env.reset(key, kitchen.load_level("counter_circuit")), [4, 4])[0]]
button, image = ipywidgets.Button(), ipywidgets.Image(value=states[0]._repr_png_())

def step(_):
    states.append(env.step(key, states[-1], [len(states) % 2 + 2, 4])[0])
    image.value = states[-1]._repr_png_()

button.on_click(step)
ipywidgets.VBox([button, image]).add_class("ok-widget")
"""
# The clock stops in the animation frame that shows the change.
STOPWATCH = """(root, selector) => {
    window.times = [];
    let pressed = null;
    const stop = () => {
        const since = pressed;
        pressed = null;
        if (since) requestAnimationFrame(() => window.times.push(performance.now() - since));
    };
    window.addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
    const target = root.querySelector(selector);
    if (target.matches("img")) return target.addEventListener("load", stop);
    const check = () => target.dataset.state === "waiting" || stop();
    new MutationObserver(check).observe(target, { childList: true, attributes: true });
}"""
PLAY = "Play('counter_circuit', real_time={})"
MOVES = ["ArrowLeft", "ArrowRight"]
ROWS = {
    "Play, turn by turn": (PLAY.format(False), ".ok-number", MOVES),
    "LevelEditor, to the verdict": (
        "LevelEditor('counter_circuit')",
        ".ok-verdict",
        ["Space", "Delete"],
    ),
    "ipywidgets button and image": (PEER, "img", ["Enter"]),
}


def measure(lab: Lab, code: str, selector: str, keys: list[str]) -> str:
    widget = lab.show(code)
    widget.locator("button" if code == PEER else "canvas").focus()
    widget.evaluate(STOPWATCH, selector)
    lab.page.wait_for_timeout(3000)  # `Play` compiles its step once it is shown.
    before = lab.python("len(compiled)")
    for press in range(PRESSES):
        lab.page.keyboard.press(keys[press % len(keys)])
        lab.page.wait_for_timeout(120)
        until(lambda press=press: lab.page.evaluate("window.times.length") > press)
    median, slow = np.percentile(lab.page.evaluate("window.times"), [50, 95])
    return f"{median:9.1f} {slow:9.1f} {lab.python('len(compiled)') - before:13}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, open_lab(Path(home)) as lab:
        lab.show(SETUP, widgets=0)
        print(f"{'milliseconds from a key':32}    median      95th  compilations")
        for name, row in ROWS.items():
            print(f"{name:32} {measure(lab, *row)}", flush=True)
        print(f"Making the widgets took {lab.python('len(compiled)')} compilations.")
