"""Tables, populations and settings as people write them, and names that must stay text."""

import errno
import json
import os
import shutil

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import STORED, contents

import ocued_kit as ok
from ocued_kit import figures, plots
from ocued_kit.envs import kitchen
from ocued_kit.experiment.plan import make_plan
from ocued_kit.figures import saving, tables
from ocued_kit.storage.files import read_json, write_csv

HEADER = "runs,seed,steps_learned,train_return,test_return\n"
CURVES = HEADER + "DR,0,80,0.5,\nDR,0,160,1.25,2.0\n"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def curves(folder, text):
    (folder / "curves.csv").write_text(text)
    return tables.read_table(folder, "curves")


@pytest.mark.parametrize(
    "text",
    [
        CURVES,
        HEADER + "DR,0,80,0.5,,\nDR,0,160,1.25,2.0,\n",
        CURVES.replace("\n", ",,\n"),
        CURVES.replace(",\n", "\n"),
        CURVES.replace(",\n", ",NA\n"),
        CURVES.replace(",", ";"),
        CURVES.replace(",", "\t"),
        "sep=;\n" + CURVES.replace(",", ";").replace(".", ","),
        'My "best runs, by seed\n\n' + CURVES.title().replace("Dr", "DR").replace("_", " "),
        CURVES.replace("DR,0,160", HEADER + '"DR", "0",1.6E+02'),
        CURVES.replace("\n", ",\n").replace("2.0,", "2.0,the best"),
        CURVES.replace("2.0", "2.").replace("160", "160.00"),
        CURVES + "\ufeff" + HEADER,
        CURVES.replace("\n", ",Notes\n", 1).replace("2.0", '2.0,"Good, but\nslow"'),
        "," + CURVES.replace("DR", "7,DR"),
    ],
)
def test_a_table_as_people_save_it_is_the_same_table(text, tmp_path):
    rows = [["DR", 0, 80, 0.5, np.nan], ["DR", 0, 160, 1.25, 2.0]]
    expected = pd.DataFrame(rows, columns=HEADER.strip().split(","))
    pd.testing.assert_frame_equal(curves(tmp_path, text), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CURVES + "Total,,,100,100", "Line 4: It has no steps_learned.* totals"),
        (CURVES + "Sum:,0,240,1.75,2", "Line 4 is a row of totals"),
        (CURVES + "Gesamt,,,100,100", "Line 4: It has no steps_learned.* totals"),
        (CURVES + "\nMade on Monday", "Line 5: It has no steps_learned"),
        (CURVES.replace("0.5", "0,5"), "Line 2 has 6 cells, and the header names 5"),
        (CURVES.replace("2.0", "2.0,9"), "Line 3 has 6 cells"),
        (CURVES.replace("0,80", "80"), "Line 2: steps_learned is '0.5'. Write a whole number"),
        (CURVES.replace("160", "160.000").replace(",", ";"), "Line 3: steps_learned is '160.000'"),
        (CURVES.replace("1.25", '"1,250"'), "Line 3: train_return is '1,250'"),
        (CURVES.replace(",", ";").replace("0.5", "0,5"), "Line 3: .* such as 1234,5"),
        (CURVES.replace("160", "500.000"), "Line 3: steps_learned is '500.000'"),
        (HEADER.replace(",", ";") + "DR;0;80;1.250;2", "Line 2: train_return is '1.250'"),
        (CURVES.replace("160", "-160"), "Line 3: steps_learned .* at least 0"),
        (CURVES.replace("0.5", "-Inf"), "Line 2: train_return is '-Inf'"),
        (CURVES.replace("0.5", "1e999"), "Line 2: train_return is '1e999'"),
        (CURVES.replace("DR", "Average", 1), "Line 2 is a row of totals"),
        (CURVES.replace("DR", "DR Mean", 1), "Line 2 is a row of totals"),
        (CURVES.replace("DR", '"DR', 1), "Line 2 has a stray quote"),
        (CURVES.replace("DR", '"D"R', 1), "Line 2 has a stray quote"),
        (HEADER + '"DR,0,80,1,1\nDR",0,160,1,1', "Line 2 .* closed only in line 3"),
        (CURVES.replace("160", "inf"), "steps_learned is 'inf'"),
        (CURVES + "Average,0,120,0.875,2", "Line 4 is a row of totals"),
        (CURVES.replace("\n", ",\n", 1).replace("1.25,2.0", "1,25,2"), "Line 3 has 6 cells"),
        (CURVES.replace("\n", ",Seed\n", 1), "two columns called seed"),
        (CURVES.replace("seed", "sed"), ": seed cannot be found"),
        ("", "It needs the header runs,seed"),
    ],
)
def test_a_table_that_is_not_sure_is_refused_with_its_line(text, message, tmp_path):
    with pytest.raises(ok.KitError, match=rf"curves\.csv.*{message}"):
        curves(tmp_path, text)


def test_unusual_numbers_are_read(tmp_path):
    table = curves(tmp_path, HEADER + "DR,0,80,5.,500.000\nDR,0,51200.000,1e-100,")
    assert table["steps_learned"].tolist() == [80, 51200] and table["test_return"][0] == 500
    assert table["train_return"].tolist() == [5, 1e-100]


@pytest.mark.parametrize(
    ("name", "column", "value", "message"),
    [
        ("self_play", "solved_rate", 95, "Line 3: solved_rate .* from 0 to 1"),
        ("with_partners", "solved_rate", -0.1, "Line 3: solved_rate .* from 0 to 1"),
        ("walks", "share", 40, "share .* from 0 to 1"),
        ("walks", "seat", 2, "seat .* from 0 to 1"),
        ("self_play", "level", "Average", "Line 3 is a row of totals"),
        ("self_play", "runs", "Grand Total", "Line 3 is a row of totals"),
    ],
)
def test_a_value_that_its_column_cannot_hold_is_refused(name, column, value, message, tmp_path):
    folder = shutil.copytree(STORED / "tables-1", tmp_path / "tables")
    table = tables.read_table(folder, name)
    table.loc[1, column] = value
    tables.write_table(folder, name, table)
    with pytest.raises(ok.KitError, match=message):
        figures.Tables(folder)[name]


@pytest.mark.parametrize("label", ["Average", "Sum", "PLR mean"])
def test_a_run_may_be_named_like_totals_if_it_is_described(label, tmp_path):
    twins = tables.read_table(tables.OWN, "runs").iloc[[0, 0]].assign(runs=["DR", label])
    tables.write_table(tmp_path, "runs", twins)
    assert tables.read_table(tmp_path, "runs")["runs"].tolist() == ["DR", label]
    assert curves(tmp_path, CURVES.replace("DR", label))["runs"].tolist() == [label, label]
    tables.write_table(tmp_path, "runs", twins[["runs", "steps_learned"]])
    with pytest.raises(ok.KitError, match="Line 3 is a row of totals"):
        tables.read_table(tmp_path, "runs")


def test_an_exported_table_tells_excel_that_it_is_utf_8(tmp_path):
    write_csv(tmp_path / "a.csv", pd.DataFrame({"name": ["Zoë"]}))
    assert (tmp_path / "a.csv").read_bytes().split() == [b"\xef\xbb\xbfname", b"Zo\xc3\xab"]
    assert pd.read_csv(tmp_path / "a.csv")["name"].tolist() == ["Zoë"]


def test_descriptive_cells_may_be_empty(tmp_path):
    folder = shutil.copytree(STORED / "tables-1", tmp_path / "tables")
    for name in ("runs", "with_partners"):
        table = tables.read_table(folder, name)
        tables.write_table(folder, name, table.assign(**dict.fromkeys(tables.DESCRIPTIVE)))
    assert tables.read_table(folder, "runs")[["seed", "fingerprint"]].isna().all(axis=None)
    labels = figures.with_partners(folder).subfigs[1].axes[0].get_yticklabels()
    assert labels[0].get_text() == table["runs"][0]


@pytest.mark.parametrize("rows", [[1], [0, 1]])
def test_runs_whose_view_network_and_curriculum_are_not_named_are_drawn(rows, tmp_path):
    folder = shutil.copytree(STORED / "tables-1", tmp_path / "tables")
    runs = tables.read_table(folder, "runs")
    runs.loc[rows, ["view", "network", "curriculum"]] = None
    tables.write_table(folder, "runs", runs)
    assert figures.Tables(folder)["runs"]["view"].isna().sum() == len(rows)
    assert "unnamed view" in figures.training_curves(folder).subfigs[-1].get_suptitle()
    assert figures.self_play(folder).legends[0].texts[0].get_text() == "unnamed, unnamed"


def test_a_cell_must_be_filled_only_in_the_tables_in_which_it_is_drawn(tmp_path):
    for name in ("with_partners", "self_play"):
        table = tables.read_table(STORED / "tables-1", name)
        tables.write_table(tmp_path, name, table.assign(solved_rate=None))
    assert tables.read_table(tmp_path, "with_partners")["solved_rate"].isna().all()
    with pytest.raises(ok.KitError, match="Line 2: It has no solved_rate"):
        tables.read_table(tmp_path, "self_play")


def test_a_label_that_is_no_run_is_named(tmp_path, capsys):
    folder = shutil.copytree(STORED / "tables-1", tmp_path / "tables")
    curves(folder, CURVES.replace("DR", "dr", 1))
    assert len(figures.Tables(folder)["curves"]) == 2
    assert capsys.readouterr().err == "curves.csv has rows of 'dr', which runs.csv lacks.\n"


@pytest.mark.parametrize("name", tables.COLUMNS)
def test_the_kits_tables_read_as_pandas_reads_them(name):
    table = tables.read_table(tables.OWN, name)
    texts = {column: str for column in table if tables.KINDS.get(column) is str}
    pd.testing.assert_frame_equal(table, pd.read_csv(tables.OWN / f"{name}.csv", dtype=texts))


def test_no_name_is_written_as_a_formula_and_each_is_read_back(tmp_path):
    names = ["=1+1", "+a", "-a", "@a", "'=a", "'a", "Küche", "NA", "007", 'a,"b"']
    frame = pd.DataFrame({"runs": names, "seed": 0, "steps_learned": 1, "train_return": -0.5})
    tables.write_table(tmp_path, "curves", frame)
    assert tables.read_table(tmp_path, "curves")["runs"].tolist() == names
    write_csv(tmp_path / "plain.csv", frame)
    lines = (tmp_path / "plain.csv").read_text("utf-8").splitlines()
    assert lines[1] == "'=1+1,0,1,-0.5" and not {line[0] for line in lines} & set("=+-@")


def test_a_full_disk_names_the_file_and_keeps_the_old_one(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "a.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*a\.csv'$"):
        write_csv(tmp_path / "a.csv", pd.DataFrame({"a": [1]}))
    assert contents(tmp_path) == {tmp_path / "a.csv": b"old"}


def test_each_letter_of_a_caption_has_a_shape_of_its_own():
    def drawn(name):
        return kitchen.draw({name: kitchen.load_level("cramped_room")}).tobytes()

    assert len({drawn(f"K{letter}che") for letter in "uüéñłжλ\uffff"}) == 8
    assert drawn("Ku\u0308che") == drawn("Küche")  # As macOS spells a file's name.


def test_every_run_is_in_the_legend_as_it_is_named(tiny_run):
    runs = {"_old": tiny_run, "new": tiny_run}
    played = pd.DataFrame(
        {"partner": list(runs), "level": "a", "seat": 0, "return": 1, "solved": 0}
    )
    for legend in (
        plots.returns_by_level(played).get_legend(),
        plots.learning_curves(runs).get_legend(),
        plots.level_curves(runs, "solvable")[0].figure.legends[0],
        figures.training_curves(runs).axes[0].get_legend(),
    ):
        assert set(runs) <= {text.get_text() for text in legend.get_texts()}


def test_a_kitchen_named_mean_keeps_its_own_row():
    played = pd.DataFrame({"level": ["mean", "b"], "return": [10, 30], "own_onions": [1, 5]})
    played = played.assign(policy="p", partner="q", seed=0, seat=0, solved=True, their_onions=1)
    for table in (ok.summarise(played), ok.cross_play_table(played).loc["p", "q"]):
        assert table["mean_return"].to_dict() == {"mean": 10, "b": 30, "(mean)": 20}
    assert [bar.get_height() for bar in plots.work_shares(played).patches] == [6 / 8]


def test_a_run_named_like_a_baseline_keeps_its_own_bar(tmp_path):
    folder = shutil.copytree(STORED / "tables-1", tmp_path / "tables")
    for name in ("runs", "with_partners"):
        tables.write_table(folder, name, tables.read_table(folder, name).assign(runs="random"))
    labels = figures.with_partners(folder).subfigs[1].axes[0].get_yticklabels()
    assert [x.get_text() for x in labels] == ["random", "specialist", "random (baseline)", "stay"]


def test_pdfs_embed_truetype_fonts_however_they_are_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "FIGURES", {"ours": lambda _: plt.figure().suptitle("A").figure})
    with plt.style.context("default"):
        figures.save_all(tmp_path)
    plt.figure().suptitle("A").figure.savefig(tmp_path / "theirs.pdf")
    for path in [tmp_path / "ours.pdf", tmp_path / "theirs.pdf", *tables.OWN.parent.glob("*.pdf")]:
        assert b"/FontFile2" in path.read_bytes() and b"/Type3" not in path.read_bytes(), path


def population(folder, **record):
    member = str(STORED / "format-3/population/seed-0-low.safetensors")
    (folder / "population.json").write_text(
        json.dumps({"Population_Size": 1, "1": member} | record)
    )
    (only,) = ok.load_population(folder).members.values()
    return only.meta.skill, only.meta.seed


def test_a_populations_keys_are_read_in_any_case_and_may_be_empty(tmp_path, capsys):
    assert population(tmp_path, **{"1_meta": {"skill": None, "seed": 3}}) == ("unrated", 3)
    assert population(tmp_path, **{"1_meta": {"skill": " "}}, level=None) == ("unrated", None)
    assert population(tmp_path, **{"1_Meta": {"Skill ": "Low", "SEED": 0}}) == ("low", 0)
    assert population(tmp_path, **{"1_meta": {"author": "me"}}, note="x") == ("unrated", None)
    assert not capsys.readouterr().err


def test_a_populations_notes_may_come_twice(tmp_path):
    assert population(tmp_path, Note="a", note="b") == ("unrated", None)
    path = tmp_path / "population.json"
    path.write_text(
        path.read_text().replace('"Note"', '"_comment"').replace('"note"', '"_comment"')
    )
    assert len(ok.load_population(tmp_path).members) == 1


def test_a_misspelt_or_doubled_key_is_named(tmp_path, capsys):
    population(tmp_path, **{"1_meta": {"skil": "low"}}, specalist="x")
    printed = capsys.readouterr().err
    assert (
        "member 1: 'skil' is not read. Did you mean 'skill'" in printed and "specalist" in printed
    )
    with pytest.raises(ok.KitError, match="member 1: The key 'skill' is given twice"):
        population(tmp_path, **{"1_meta": {"skill": "low", "Skill": "high"}})
    (tmp_path / "twice.json").write_text('{"1": "a", "1": "b"}')
    with pytest.raises(ok.KitError, match="The key '1' is given twice"):
        read_json(tmp_path / "twice.json")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("ppo.learning_rate", True),
        ("ppo.entropy", np.False_),
        ("seed", False),
        ("devices", True),
        ("anneal_steps", True),
        ("network.hidden", [8, True]),
        ("env.time_limit", True),
        ("wrappers.random_start", True),
    ],
)
def test_true_and_false_are_not_numbers(key, value):
    with pytest.raises(ok.KitError, match=f"{key} cannot be .* not true or false"):
        make_plan("quick", {key: value})
