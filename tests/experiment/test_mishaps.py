"""Runs that diverge, lose files, fill the disk, or cannot fit in memory."""

import errno
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import ladder
import pandas as pd
import pytest
import toy
from helpers import KEY, ROUND, TINY, contents, level, same, train

import ocued_kit as ok
from ocued_kit.envs.stacks import stack
from ocued_kit.experiment import divergence, engine, memory
from ocued_kit.experiment.folder import RunFolder, padded_as_begun
from ocued_kit.experiment.plan import make_plan
from ocued_kit.runners import DomainRandomisation
from ocued_kit.storage import tensor_file
from ocued_kit.storage.run_tables import SNAPSHOTS


def poisoned(student, factor=jnp.nan):
    params = jax.tree.map(lambda x: x * factor, student.player.params)
    return student.replace(player=student.player.replace(params=params))


@pytest.mark.parametrize("curriculum", ["paired", "population-paired"])
def test_a_teacher_that_diverges_stops_the_run_and_leaves_a_good_checkpoint(curriculum, tmp_path):
    with pytest.raises(ok.KitError, match=r"NaN.* for the teacher, .*teacher\.learning_rate"):
        ladder.train(curriculum, {"teacher.learning_rate": 1e30}, tmp_path)
    _, arrays = tensor_file.load(max(tmp_path.glob("checkpoints/*")), "checkpoint", 2)
    assert all((abs(array) < 10).all() for name, array in arrays.items() if "params" in name)


def test_every_learner_that_diverges_is_named(tiny_run):
    good = make_plan("quick", TINY | {"init": tiny_run}).runner(1).new_student(KEY)
    bad = poisoned(good)

    def named(student, others, **row):
        state = ok.RunnerState(KEY, student, teacher=others[0], antagonist=others[1])
        return divergence.diverged(state, row, learned=True)

    assert named(good, (good, good)) == []
    assert named(good, (good, bad)) == ["the antagonist"]
    assert named(bad, (bad, good)) == ["the student", "the teacher"]
    assert named(good, (good, good), loss=jnp.inf) == ["the student"]
    assert named(good, (good, good), teacher_loss=jnp.inf) == ["the teacher"]
    assert named(good, (good, poisoned(good, 1e30))) == ["the antagonist"]


def test_a_users_own_learner_is_named_by_its_place_in_the_state():
    @ok.register_curriculum("with-coach")
    class WithCoach(DomainRandomisation):
        def init(self, key):
            state = super().init(key)
            return state.replace(extra={"coach": state.student, "best": jnp.nan})

        def update(self, state):
            return state.replace(extra=state.extra | {"coach": poisoned(state.student)}), {}

    with pytest.raises(ok.KitError, match=r"for the learner state\.extra\['coach'\], so"):
        toy.train(curriculum="with-coach")


@pytest.fixture
def folder(tiny_run, tmp_path):
    return shutil.copytree(tiny_run.folder, tmp_path / "run")


@pytest.fixture(scope="module")
def longer():
    return train(settings={"anneal_steps": TINY["steps"]}, steps=6 * ROUND)


DAMAGE = {  # To the text of a log of four rounds, and the rounds that are then left.
    "deleted": (None, [4]),
    "emptied": (lambda text: "", [4]),
    "semicolons": (lambda text: text.replace(",", ";"), [4]),
    "cut after a row": (lambda text: "".join(text.splitlines(True)[:3]), [1, 2, 4]),
    "cut in a number": (lambda text: text[:-4], [1, 2, 3, 4]),
    "a spoilt row": (lambda text: text.replace("\n2,", "\n2,\0,"), [1, 3, 4]),
    "a counter that is not whole": (lambda text: text.replace("\n2,", "\n2.000,"), [1, 3, 4]),
    "an open quote": (lambda text: text.replace("\n3,", '\n"3,'), [1, 2, 4]),
    "two quotes": (lambda text: text.replace("\n2,", '\n"2,').replace("\n3,", '\n3",'), [1, 4]),
}


@pytest.mark.parametrize(("damage", "left"), DAMAGE.values(), ids=DAMAGE)
def test_damaged_logs_are_named_and_kept_and_the_run_goes_on(damage, left, folder, longer, capsys):
    path = folder / "logs.csv"
    text = damage and damage(path.read_text())
    path.write_text(text) if damage else path.unlink()
    train(folder)
    said = capsys.readouterr().err
    assert str(path) in said and "of its rows are lost" in said
    assert [kept.read_text() for kept in folder.glob("logs.damaged*")] == [text] * bool(damage)

    counters = ["round", "steps_learned", "steps_played"]
    expected = longer.logs[longer.logs["round"].isin(left)][counters]
    assert ok.load_run(folder).logs[counters].to_numpy().tolist() == expected.to_numpy().tolist()
    train(folder)
    assert capsys.readouterr().err == ""


def test_a_run_that_lost_its_logs_learns_and_counts_as_an_unbroken_one(folder, longer):
    (folder / "logs.csv").unlink()
    run = train(folder, steps=6 * ROUND)
    assert same(run.policy.params, longer.policy.params)
    pd.testing.assert_frame_equal(run.logs[1:], longer.logs[4:].set_axis([1, 2]))


@pytest.mark.parametrize("rows", [None, 0, 3, 4])
def test_lost_snapshots_are_counted(rows, folder, tiny_run, capsys):
    path = folder / "levels.csv"
    path.unlink() if rows is None else tiny_run.snapshots[:rows].to_csv(path, index=False)
    run = train(folder)
    said = capsys.readouterr().err
    assert str(path) in said and f"{len(tiny_run.snapshots) - (rows or 0)} of its rows" in said
    assert len(run.snapshots) == (rows or 0)
    assert (folder / "levels.damaged-1.csv").exists() == (rows is not None)


def test_a_table_cut_inside_a_level_still_opens(folder, tiny_run, capsys):
    text = (folder / "levels.csv").read_text()
    (folder / "levels.csv").write_text(text[: text.rindex('"') - 15])
    pd.testing.assert_frame_equal(ok.load_run(folder).snapshots, tiny_run.snapshots[:-1])
    assert "levels.csv is damaged: it is cut short" in capsys.readouterr().err


def test_a_level_whose_quotes_enclose_another_row_is_named(tmp_path):
    rows = ['1,80,"WW\nWW', '1,80,WW\nWW"', '2,160,"0,1,0\n1,1,0"']
    (tmp_path / "levels.csv").write_text("\n".join(["round,steps_learned,level", *rows, ""]))
    found = SNAPSHOTS.read(tmp_path)
    assert found.rows == [{"round": 2, "steps_learned": 160, "level": "0,1,0\n1,1,0"}]
    assert found.fault == "is damaged: 4 line(s) from line 2 on are not whole"


def test_logs_without_a_last_line_end_keep_their_last_row(folder, tiny_run, capsys):
    (folder / "logs.csv").write_text((folder / "logs.csv").read_text().rstrip())
    pd.testing.assert_frame_equal(ok.load_run(folder).logs, tiny_run.logs)
    assert "logs.csv has no last line end" in capsys.readouterr().err


def test_tables_that_a_spreadsheet_saved_again_are_whole(folder, tiny_run, capsys):
    for name, frame in (("logs.csv", tiny_run.logs[::-1]), ("levels.csv", tiny_run.snapshots)):
        frame.to_csv(folder / name, index=False, encoding="utf-8-sig", lineterminator="\r\n")
    run = train(folder)
    pd.testing.assert_frame_equal(run.logs, tiny_run.logs)
    pd.testing.assert_frame_equal(run.snapshots, tiny_run.snapshots)
    assert capsys.readouterr().err == ""


def test_losses_show_beside_a_checkpoint_that_holds_only_its_round(folder, capsys):
    path = max(folder.glob("checkpoints/*"))
    _, arrays = tensor_file.load(path, "checkpoint", 2)
    tensor_file.save(path, "checkpoint", 2, {"round": 4}, arrays)
    (folder / "levels.csv").unlink()
    (folder / "logs.csv").write_text(
        DAMAGE["cut after a row"][0]((folder / "logs.csv").read_text())
    )
    assert train(folder).logs["steps_played"].tolist() == [ROUND, 2 * ROUND, 4 * ROUND]
    said = capsys.readouterr().err
    assert "levels.csv is missing. Some of its rows" in said and "2 of its rows are lost" in said


def test_logs_that_a_spreadsheet_holds_open_lose_nothing(tmp_path, monkeypatch, capsys):
    settings, replace = {"checkpoint_every": 18, "anneal_steps": 72}, Path.replace
    toy.train(tmp_path, settings, steps=18)

    def as_on_windows(partial, path):
        if path.name == "logs.csv":
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(partial, path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        run = toy.train(tmp_path, settings)
    assert run.finished and capsys.readouterr().err.count("held by another program") == 1
    pd.testing.assert_frame_equal(ok.load_run(tmp_path).logs, run.logs)

    toy.train(tmp_path, settings)
    assert [path.name for path in tmp_path.glob("logs*")] == ["logs.csv"]
    assert pd.read_csv(tmp_path / "logs.csv")["round"].tolist() == [1, 2, 3, 4]


def test_a_full_disk_is_named_and_spoils_nothing(folder, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents(folder)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ok.KitError, match=r"config\.json cannot be written: No space left"):
        train(folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env.time_limit": 4_000_000_000}, r"env\.time_limit must be at most 2,147,483,647"),
        ({"env.time_limit": 2_000_000_000}, r"limit is 2,147,483,647. Lower envs \(4\), env"),
        ({"rollout_steps": 10**12}, r"or rollout_steps \(1000000000000\)"),
    ],
)
def test_a_round_too_long_to_count_is_refused(settings, message):
    with pytest.raises(ok.KitError, match=message):
        train(settings=settings)


@pytest.mark.parametrize("compiles", [False, True])
def test_a_round_too_large_for_memory_is_refused_and_leaves_the_folder_free(
    compiles, tmp_path, monkeypatch
):
    observations = 6 * 3 * 2 * 3 * 4  # Envs, steps, agents, numbers and bytes.
    with monkeypatch.context() as patch:
        total = SimpleNamespace(total=observations - 1 + compiles)
        patch.setattr(memory.psutil, "virtual_memory", lambda: total)
        if not compiles:
            patch.delattr(engine, "program")
        with pytest.raises(ok.KitError, match=r"A round needs .* Lower envs \(6\)"):
            toy.train(tmp_path)
    assert [path.name for path in tmp_path.glob("[!.]*")] == []


def test_a_buffer_of_kitchens_that_were_padded_to_the_largest_size_is_taken_up(tmp_path):
    wide = level("WPOBX".ljust(17, "W"), "WAA".ljust(16) + "W", "W" * 17)
    plan = make_plan("quick", TINY | {"levels": wide})
    folder = RunFolder(tmp_path, plan, plan.config, {})
    for side in (18, 32):
        arrays = tensor_file.flatten({"extra": stack([wide.padded(side, side)])})
        tensor_file.save(tmp_path / "checkpoints/round-1.safetensors", "checkpoint", 1, {}, arrays)
        assert padded_as_begun([folder]).given_levels.size == (side, side)


def test_an_allocation_that_fails_names_the_settings(tiny_run):
    refusal = pytest.raises(ok.KitError, match=r"ran out of memory. Lower envs \(4\)")
    with refusal, memory.within_memory(tiny_run.config):
        jnp.zeros((2**30, 2**25)).block_until_ready()
