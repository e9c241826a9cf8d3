"""What a student does in a new environment, in one process: `python smoke.py NOTEBOOK`.

The notebook's first cell installs the kit. Then a chef is trained, `chef` is evaluated, and the
widgets and a figure are built. Run it away from the clone.
"""

import json
import sys
from importlib.metadata import distributions
from pathlib import Path


def versions() -> dict[str, str]:
    return {each.name.lower(): each.version for each in distributions()}


def main(notebook: Path) -> None:
    before = versions()
    assert "ocued-kit" not in before, "The first cell would have nothing to do."
    exec("".join(json.loads(notebook.read_text())["cells"][1]["source"]), {})
    moved = {name for name, version in before.items() if versions().get(name) != version}
    assert moved <= {"flax"}, f"Installing the kit changed {moved}."
    print({name: versions()[name] for name in ("jax", "flax", "ipywidgets")})

    from IPython.core.interactiveshell import InteractiveShell
    from IPython.display import display
    from IPython.utils.capture import capture_output

    import ocued_kit as ok
    from ocued_kit import figures, widgets

    assert Path(ok.__file__).is_relative_to(sys.prefix), "That is not the installed package."
    assert ok.train("quick", "run", steps=1, settings={"evaluate_every": 0}).finished
    assert ok.evaluate("chef", "cramped_room", episodes=1)["return"].mean() >= 100
    figures.with_partners().savefig("figure.pdf")
    InteractiveShell.instance()
    replay = widgets.Replay(ok.watch("chef", "cramped_room"))
    for widget in (widgets.LevelEditor(), widgets.Play(), widgets.CurriculumExplorer(), replay):
        with capture_output() as shown:
            display(widget)
        assert "application/vnd.jupyter.widget-view+json" in shown.outputs[-1].data


if __name__ == "__main__":
    main(Path(sys.argv[1]))
