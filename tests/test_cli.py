import json
import subprocess
import sys
from importlib.util import find_spec

import pytest
from helpers import TINY, same

import ocued_kit as ok
from ocued_kit import cli
from ocued_kit.envs import kitchen
from ocued_kit.experiment import buffer_benchmark
from ocued_kit.experiment.plan import make_plan


@pytest.fixture
def ocued(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ocued", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        assert ended.value.code == 0
        return capsys.readouterr().out

    return run


def test_train_does_what_the_library_does(ocued, tiny_run, tmp_path):
    settings = [f"--set={key}={value}" for key, value in TINY.items()]
    printed = ocued("train", "quick", "--out", tmp_path, "--curriculum", "dr", *settings)
    assert "320 steps" in printed and same(ok.load_policy(tmp_path).params, tiny_run.policy.params)


def test_evaluate_prints_a_table_or_json_and_writes_a_gif(ocued, tiny_run, tmp_path):
    table = ocued("evaluate", tiny_run.folder, "--episodes", 1, "--gif", tmp_path / "a.gif")
    assert [row.split()[0] for row in table.splitlines()] == [
        "level",
        *kitchen.test_levels(),
        "mean",
    ]
    assert (tmp_path / "a.gif").read_bytes().startswith(b"GIF")

    (tmp_path / "mean.txt").write_text("WWPWWWW\nOA XWAW\nWBWWWWW")
    arguments = ["--level", tmp_path / "mean.txt", "--partner", "stay", "--episodes", 2, "--json"]
    answer = json.loads(ocued("evaluate", "scripted", *arguments))
    assert answer["solved_rate"] == answer["levels"]["mean"]["solved_rate"] == 0.5
    assert answer["mean_return"] == answer["levels"]["mean"]["mean_return"] > 50


def test_check_gives_clean_text_and_the_analysis(ocued, tmp_path):
    (tmp_path / "a.txt").write_text("Title\r\n  xpxsx\r\n  o1x2x\r\n  xdxxx\r\n")
    assert json.loads(ocued("check", tmp_path / "a.txt", "--json")) == {
        "text": "WPWXW\nOAWAW\nWBWWW",
        "solvable": True,
        "needs_handoff": True,
        "must_pass": ["soup"],
    }
    assert ocued("check", "coord_ring").endswith("Solvable: one chef can do it all.\n")


def test_bench_measures_every_view_and_the_peer_if_it_is_there():
    command = [sys.executable, "-m", "ocued_kit", "bench", "--envs", "2", "--json"]
    rows = json.loads(subprocess.check_output(command))
    expected = ["ocued-kit"] * 3 + ["JaxMARL"] * bool(find_spec("jaxmarl"))
    assert [row["library"] for row in rows] == expected
    assert all(row["steps_per_second"] > 0 for row in rows)


def test_bench_measures_the_buffer_beside_a_round_and_the_peer(ocued, monkeypatch):
    monkeypatch.setattr(buffer_benchmark, "make_plan", lambda preset, _: make_plan(preset, TINY))
    monkeypatch.setattr(buffer_benchmark.buffer_times, "__defaults__", ((16,),))
    rows = json.loads(ocued("bench", "--buffer", "--json"))
    expected = ["a round of quick", "ocued-kit"] + ["jaxued"] * bool(find_spec("jaxued"))
    assert [row["work"] for row in rows] == expected
    assert all(row["milliseconds"] > 0 for row in rows)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train quick --out run --set epochs", "--set needs KEY=VALUE"),
        ("evaluate gone/run", "no such policy file or run folder"),
        ("check gone.txt --json", "gone.txt: No such file"),
    ],
)
def test_a_mistake_gives_one_line_and_a_failing_exit(arguments, message, tmp_path):
    command = [sys.executable, "-m", "ocued_kit", *arguments.split()]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 1 and ended.stdout == ""
    assert message in ended.stderr.splitlines()[-1] and "Traceback" not in ended.stderr
