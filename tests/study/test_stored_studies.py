"""Folders of results as releases stored them, and as copying leaves them."""

import json
import shutil
from pathlib import Path

import pytest

import ocued_kit as ok
from ocued_kit.serving.session import Session
from ocued_kit.study.design import read_study
from ocued_kit.study.folder import join

HERE = Path(__file__).parent  # Add a sample for each new format, and never edit one.


def copy_of(format, tmp_path):
    return shutil.copytree(HERE / f"format-{format}", tmp_path / "sample") / "pilot-results"


def rows(results):
    return ok.load_study(results).drop(columns="started").to_csv(index=False).splitlines()


def test_a_study_of_format_1_opens_whole_and_goes_on(tmp_path, capsys):
    results = copy_of(1, tmp_path)
    assert rows(results) == [
        "participant,arrival,round,kitchen,partner,return,attempts,seconds,seconds.paused,"
        "seconds.stalled,pace,game,helpful,helpful.label,comment",
        "007,1,1,room,stay,20.0,1,0.3,,,,participant-007/round-01,3,3,It stood still.",
        "007,1,2,room,random,0.0,2,0.2,,,,participant-007/round-02,,,",
    ]
    table = ok.load_study(results)
    assert table["started"].is_monotonic_increasing and not capsys.readouterr().err
    soups = ok.load_games(results).frame().groupby("game")["soups"].sum()
    assert soups[table["game"]].tolist() == [1, 0]

    tab = Session(*read_study(results.with_name("pilot.toml")), results)
    tab._do_join("007", returning=True)
    tab._do_answer(2, [5], "")
    assert ok.load_study(results)["helpful"].tolist() == [3, 5]
    assert json.loads((results / "study.json").read_text())["format"] == 2


@pytest.mark.parametrize(
    ("scale", "label", "number"),
    [
        (["4 (best)", "3", "2", "1 (worst)"], "2", 2),  # With words in it, the 3 was a place.
        (["0", "1", "2", "3 (a lot)"], "2", 2),
        (["4", "3", "2", "1"], "3", 3),
        (["No", "A little", "Yes"], "Yes", 3),
    ],
)
def test_a_3_of_format_1_is_read_as_the_label_that_was_chosen(tmp_path, scale, label, number):
    path = copy_of(1, tmp_path) / "study.json"
    record = json.loads(path.read_text())
    record["study"]["design"]["scale"] = scale
    path.write_text(json.dumps(record))
    answer = ok.load_study(path.parent).loc[0, ["helpful.label", "helpful"]]
    assert answer.tolist() == [label, number]


def test_a_study_of_format_2_opens_whole():
    assert rows(HERE / "format-2/pilot-results")[1:] == [
        "007,1,1,room,stay,0.0,1,4.5,2.0,1.9,1.6,participant-007/round-01,5,5 (best),Très bien.",
        "007,1,2,room,random,0.0,1,0.6,0.0,0.0,6.67,participant-007/round-02,,,",
    ]


def test_a_later_format_and_another_folder_are_refused(tmp_path):
    with pytest.raises(ok.KitError, match="not the folder of a study's results"):
        ok.load_study(tmp_path)
    (tmp_path / "study.json").write_text('{"format": 3}')
    with pytest.raises(ok.KitError, match="Upgrade ocued-kit"):
        ok.load_study(tmp_path)


@pytest.mark.parametrize("format", [1, 2])
def test_no_file_can_be_missing_or_cut_short_in_silence(tmp_path, capsys, format):
    results = copy_of(format, tmp_path)
    for path in [*results.rglob("*.json"), *results.rglob("*.safetensors")]:
        whole = path.read_bytes()
        path.write_bytes(whole[:-9])
        with pytest.raises(ok.KitError, match=path.name):
            ok.load_study(results)
        path.unlink()
        if (format, path.name) == (1, "round-02.safetensors"):  # A failed save looks the same.
            assert len(ok.load_study(results)) == 1 and path.name in capsys.readouterr().err
        else:
            with pytest.raises(ok.KitError, match=path.name):
                ok.load_study(results)
        path.write_bytes(whole)


def test_notes_from_before_the_answers_are_refused_once_a_later_round_has_begun(tmp_path):
    results = copy_of(2, tmp_path)
    (path,) = results.rglob("round-01.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"ratings": None}))
    with pytest.raises(ok.KitError, match=r"round-01\.json is missing, or is older"):
        ok.load_study(results)


def test_a_last_round_that_was_not_copied_is_not_taken_for_one_that_was_not_played(tmp_path):
    results = copy_of(2, tmp_path)
    for path in [*results.rglob("round-02.*")]:
        path.unlink()
    for load in (ok.load_study, ok.load_games):
        with pytest.raises(ok.KitError, match=r"round-02\.safetensors is missing"):
            load(results)


@pytest.mark.parametrize("name", ["participant-007 (1)", "Copy of participant-007"])
def test_a_participant_who_is_there_twice_is_refused(tmp_path, name):
    results = copy_of(1, tmp_path)
    shutil.copytree(results / "participant-007", results / name)
    for load, folder in [(ok.load_study, results), (ok.load_games, tmp_path)]:
        with pytest.raises(ok.KitError, match="holds participant 007 twice"):
            load(folder)
    assert len(ok.load_games(results / name)) == 3  # One participant's folder is read as it is.


def test_a_participant_of_another_study_is_refused(tmp_path):
    results = copy_of(2, tmp_path)
    shutil.rmtree(results / "participant-007")
    shutil.copytree(HERE / "format-1/pilot-results/participant-007", results / "participant-007")
    with pytest.raises(ok.KitError, match="belongs to another study"):
        ok.load_study(results)


def test_a_participant_whose_whole_folder_is_gone_is_mentioned(tmp_path, capsys):
    results = copy_of(2, tmp_path)
    study, _ = read_study(results.with_name("pilot.toml"))
    shutil.rmtree(join(results, study, "ann", returning=False).folder)
    assert len(ok.load_study(results)) == 2
    assert "no participant for arrival 2." in capsys.readouterr().err


def test_a_participant_whose_folder_was_renamed_is_in_the_table_and_in_the_games(tmp_path):
    results = copy_of(2, tmp_path)
    (results / "participant-007").rename(results / "Copy of participant-007")
    names = ok.load_games(results).summary()["game"].tolist()
    assert ok.load_study(results)["game"].tolist() == names and len(names) == 2
