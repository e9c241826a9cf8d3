"""Browse the levels that a run trained on, from its start to its end."""

from typing import Any

import ipywidgets
import jax
import traitlets

import ocued_kit.lazy_pandas as pd
from ocued_kit.experiment.folder import Run, load_run
from ocued_kit.experiment.grouping import RunOrFolder
from ocued_kit.experiment.level_log import caption, snapshots_by_round
from ocued_kit.widgets.base import Reply, Sheet, Widget, script
from ocued_kit.widgets.editor import LevelEditor

SUMMARY = {
    "train_return": "return {:.3g}",
    "level_score": "score {:.3g}",
    "level_edits": "{:.0f} edits",
    "level_solvable": "{:.0%} solvable",
    "level_needs_handoff": "{:.0%} need a hand-off",
}


class CurriculumExplorer(ipywidgets.VBox):
    """A slider over a run's training, and its levels at that time. A click opens one in `editor`.

    Args:
        run: A run or its folder. The default is the shipped ACCEL run.
        editor: An editor that is shown elsewhere. By default there is one below the levels, in
            which the run's final policy plays.
    """

    def __init__(self, run: RunOrFolder = "example", editor: LevelEditor | None = None) -> None:
        run = run if isinstance(run, Run) else load_run(run)
        gallery = Gallery(run)
        self.editor = gallery.editor = editor or LevelEditor(gallery.levels[-1][0], run)
        super().__init__([gallery] if editor else [gallery, self.editor])

    def __repr__(self) -> str:
        return "CurriculumExplorer()"


class Gallery(Widget):
    """The slider and the levels, the highest score first."""

    _esm = script("explorer.js")

    editor: LevelEditor
    _data = traitlets.Dict().tag(sync=True)

    def __init__(self, run: Run) -> None:
        env, logs = run.policy.env, run.logs.set_index("round")
        sheet, times = Sheet(env), []
        self.levels: list[list[Any]] = []
        for table in snapshots_by_round(run.snapshots):
            table = table.drop_duplicates("level")
            table = table.sort_values("score", ascending=False) if "score" in table else table
            self.levels.append(jax.device_get([env.read_level(text) for text in table["level"]]))
            cards = [
                {"scene": sheet.scene(level), "caption": caption(row)}
                for level, (_, row) in zip(self.levels[-1], table.iterrows(), strict=True)
            ]
            times.append(_moment(logs.loc[table["round"].iloc[0]]) | {"cards": cards})
        title = f"Levels that {run.config.curriculum} trained on"
        super().__init__(_data={"title": title, "times": times, "pictures": sheet.pictures()})

    def _do_open(self, time: int, card: int) -> Reply:
        self.editor.level = self.levels[time][card]
        return {"notice": "Opened in the editor."}


def _moment(row: "pd.Series") -> dict[str, Any]:
    numbers = row.dropna()
    means = [text.format(numbers[name]) for name, text in SUMMARY.items() if name in numbers]
    return {"steps": f"{row['steps_learned']:,.0f} steps", "summary": ", ".join(means)}
