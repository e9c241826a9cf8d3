"""Run notebooks with their solutions, and save their outputs, less what GitHub cannot show.

What the solutions give is printed, and not saved.
"""

import sys
import tempfile
import time
from pathlib import Path

import nbformat
from course import ADDED, BUDGETS, solved, tagged
from nbclient import NotebookClient

WIDGET = "application/vnd.jupyter.widget-view+json"


def run(path: str) -> None:
    original, began = nbformat.read(path, as_version=4), time.monotonic()
    notebook, expected = solved(original), BUDGETS[Path(path).stem].get("expect", "")
    notebook.cells.append(nbformat.v4.new_code_cell(expected, metadata={"tags": [ADDED]}))
    with tempfile.TemporaryDirectory() as folder:  # So that no earlier run is taken up again.
        client = NotebookClient(
            notebook, record_timing=False, store_widget_state=False, coalesce_streams=True
        )
        client.execute(cwd=folder)
    print(f"{path}: {time.monotonic() - began:.0f} s")
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [out for out in cell.outputs if _is_result(out)]
            for output in cell.outputs:
                data = output.get("data", {})
                data.pop("image/jpeg", None)  # Pillow sends a PNG as well.
                if "image/gif" in data:  # nbconvert drops this type. Browsers go by the bytes.
                    data["image/png"] = data.pop("image/gif")
                if tagged(cell, ADDED):
                    print(output.get("text") or data["text/plain"], flush=True)
    notebook.cells = [cell for cell in notebook.cells if not tagged(cell, ADDED)]
    for place, cell in enumerate(original.cells):
        if tagged(cell, "skeleton"):  # It stays as the student finds it.
            notebook.cells[place] = cell
    nbformat.write(notebook, path)


def _is_result(output: nbformat.NotebookNode) -> bool:
    """Neither a widget nor progress."""
    return WIDGET not in output.get("data", {}) and output.get("name") != "stderr"


if __name__ == "__main__":
    for path in sys.argv[1:]:
        run(path)
