import io
import json
import subprocess
import sys
from importlib.util import find_spec

import jax
import pandas as pd
import pytest
import toy
from helpers import KEY, ROOT, TINY, same

import ocued_kit as ok
from ocued_kit import cli
from ocued_kit.benchmarks import buffer, measuring, training, update
from ocued_kit.envs import kitchen
from ocued_kit.experiment import reports
from ocued_kit.experiment.plan import make_plan


@pytest.fixture
def ocued(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ocued", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        jax.config.update("jax_enable_compilation_cache", True)  # `bench` turns it off.
        assert ended.value.code == 0
        return capsys.readouterr().out

    return run


def test_train_does_what_the_library_does(ocued, tiny_run, tmp_path):
    settings = [f"--set={key}={value}" for key, value in TINY.items()]
    printed = ocued("train", "quick", "--out", tmp_path, "--curriculum", "dr", *settings)
    assert "320 steps" in printed and same(ok.load_policy(tmp_path).params, tiny_run.policy.params)


@pytest.mark.slow
def test_figures_redraws_everything_in_the_figures_folder(ocued, tmp_path):
    printed, written = ocued("figures", "--out", tmp_path), list(tmp_path.iterdir())
    assert sorted(printed.splitlines()) == sorted(map(str, written))
    assert {path.name for path in written} == {p.name for p in (ROOT / "figures").glob("*.*")}
    assert {path.read_bytes()[:4] for path in written} == {b"\x89PNG", b"%PDF"}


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
    assert answer["worst_tenth"] == answer["mean_return"]


def test_evaluate_gives_the_mean_of_the_worst_tenth_of_the_levels(ocued, optimised):
    answer = json.loads(
        ocued("evaluate", "chef-dr", "--level=validation", "--episodes=1", "--json")
    )
    lowest = sorted(level["mean_return"] for level in answer["levels"].values())[:13]
    assert answer["worst_tenth"] == pytest.approx(sum(lowest) / 13)


def test_compare_prints_the_librarys_table_and_writes_it_as_csv_and_latex(
    ocued, optimised, tmp_path
):
    arguments = ["compare", "chef-dr", "chef-plr", "--level", "validation", "--episodes", 1]
    table = ok.compare(["chef-dr", "chef-plr"], "validation", episodes=1)
    printed = ocued(*arguments, "--csv", tmp_path / "a.csv", "--latex", tmp_path / "a.tex")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv", index_col="runs"), table)
    for mean in table["mean"]:
        assert f" {mean:.1f} " in printed and f"& {mean:.1f} &" in (tmp_path / "a.tex").read_text()

    rows = json.loads(ocued(*arguments, "--json"))
    assert [row["runs"] for row in rows] == list(table.index) and rows[0]["mean_low"] is None
    assert [row["worst_tenth"] for row in rows] == pytest.approx(list(table["worst_tenth"]))


def test_a_latex_table_shows_intervals_and_keeps_a_label_as_text():
    numbers = dict.fromkeys(reports.COLUMNS, 1.0) | {"mean": 20, "mean_low": 15, "mean_high": 25}
    table = pd.DataFrame([numbers], pd.Index(["[a_b] 5%\n& \\input{x} $1--2^~#"], name="runs"))
    assert reports.latex(table).splitlines()[4] == (
        r"{[}a\_b] 5\% \& \textbackslash{}input\{x\} \$1-{}-2\textasciicircum{}\textasciitilde{}\#"
        r" & 1 & 1 & 1 & 20.0 (15.0 to 25.0) & 1.0 & 1.0 & 1.00 & 100\% & 100.0\% & 100\%"
        r" & 1.0 \\"
    )


def test_cross_play_prints_tables_beside_the_baselines_and_keeps_every_episode(ocued, tmp_path):
    arguments = ["--level", "cramped_room", "--episodes", 2, "--csv", tmp_path / "all.csv"]
    answer = json.loads(ocued("cross-play", "chef", *arguments, "--json"))
    means = {row["policy"]: row for row in answer["level"] if row["level"] == "mean"}
    assert list(means) == ["chef", "specialist", "random", "stay"]
    assert {row["skill"] for row in answer["skill"]} == {"low", "mid", "high", "mean"}
    assert means["specialist"]["of_specialist"] == 1 and means["stay"]["onions"] == 0

    played = pd.read_csv(tmp_path / "all.csv").groupby("policy")["return"]
    assert played.size().eq(24 * 2 * 2).all()
    assert played.mean()["chef"] == pytest.approx(means["chef"]["mean_return"])

    table = ocued("cross-play", "stay", *arguments, "--no-baselines")
    assert table.split()[:3] == ["policy", "partner", "level"] and "random" not in table


def test_population_gives_each_of_several_levels_a_folder(ocued, tmp_path):
    settings = [f"--set={key}={value}" for key, value in TINY.items()]
    levels = ["--level", "rooms-0", "--level", "rooms-1", "--preset", "quick", "--seeds", 1]
    printed = ocued("population", "--out", tmp_path, *levels, "--held-out", *settings)
    assert printed.count("holds 3 partners and a specialist") == 2
    made = ok.load_population(tmp_path / "rooms-1")
    assert list(made.home) == ["rooms-1"] and made.specialist.policy.card.held_out


def test_check_gives_clean_text_and_the_analysis(ocued, tmp_path):
    (tmp_path / "a.txt").write_text("Title\r\n  xpxsx\r\n  o1x2x\r\n  xdxxx\r\n")
    assert json.loads(ocued("check", tmp_path / "a.txt", "--json")) == {
        "text": "WPWXW\nOAWAW\nWBWWW",
        "solvable": True,
        "needs_handoff": True,
        "must_pass": ["soup"],
    }
    assert ocued("check", "coord_ring").endswith("Solvable: one chef can do it all.\n")


def test_check_reads_standard_input_up_to_a_limit(ocued, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"WWPWW\nOA AO\nWBWXW\n")))
    assert json.loads(ocued("check", "-", "--json"))["solvable"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"WWWW\n" * 100_000)))
    monkeypatch.setattr(sys, "argv", ["ocued", "check", "-"])
    with pytest.raises(SystemExit, match=r"Standard input: .* limit of 100,000 bytes"):
        cli.main()
    assert sys.stdin.buffer.tell() == 100_001


def test_bench_measures_every_view_and_the_peer_if_it_is_there():
    command = [sys.executable, "-m", "ocued_kit", "bench", "--envs", "2", "--json"]
    rows = json.loads(subprocess.check_output(command))
    expected = ["ocued-kit"] * 3 + ["JaxMARL"] * bool(find_spec("jaxmarl"))
    assert [row["library"] for row in rows] == expected
    assert all(row["steps_per_second"] > 0 for row in rows)
    assert rows[0]["kept_per_second"] > 0 and rows[0]["fresh_per_second"] > 0


def test_bench_measures_the_maze_and_the_buffer_beside_the_peer(ocued, monkeypatch):
    monkeypatch.setattr(measuring, "make_plan", lambda preset, _: make_plan(preset, toy.SETTINGS))
    monkeypatch.setattr(buffer, "SIZES", (16,))
    rows = json.loads(ocued("bench", "--maze", "--envs", 2, "--buffer", "--json"))
    peer = ["jaxued"] * bool(find_spec("jaxued"))
    maze, held = ([row for row in rows if row["benchmark"] == part] for part in ("maze", "buffer"))
    assert [row["library"] for row in maze] == ["ocued-kit", "ocued-kit", *peer]
    assert [row["work"] for row in held] == ["a round of quick", "ocued-kit", *peer]
    if peer:
        assert held[1]["times_jaxued"] == pytest.approx(
            held[2]["milliseconds"] / held[1]["milliseconds"], rel=1e-4
        )


def test_bench_counts_the_papers_update_as_by_hand():
    runner = make_plan("baseline_dr_lstm", {}).runner(1)
    params = jax.eval_shape(runner.init, KEY).student.player.params
    first = 54 * 9 * (26 + 52) * 32
    rest = 2 * (54 * 9 * 2 * 32 * 64 + 1728 * 64 + 2 * 64 * 64 + 8 * 64 * 64) + 64 * 7
    assert update.flop(runner, params) == 2 * 25_600 * (first * (1 + 16) + rest * (1 + 24))


def test_bench_prints_the_update_the_presets_and_the_scaling(ocued, monkeypatch):
    for module in (update, measuring):
        monkeypatch.setattr(module, "make_plan", lambda *_: make_plan("quick", toy.SETTINGS))
    monkeypatch.setattr(update, "SIDE", 8)
    monkeypatch.setattr(training, "ENVS", 2)
    monkeypatch.setattr(buffer, "job", lambda *_: list)
    asked = []
    answer = {"seconds": 1.0, "gigabytes": 1.0}
    monkeypatch.setattr(training, "train", lambda cache, *rest: asked.append(rest) or answer)
    printed = ocued("bench", "--update", "--training", "--scaling")
    assert all(word in printed for word in ("share_of_product", "cached", "times_as_long"))
    assert [rest[-1] for rest in asked[::2]] == ["quick", "local", "--steps=1024000"]


def test_a_second_command_compiles_from_the_cache_that_the_first_left(tmp_path, monkeypatch):
    settings = [f"--set={key}={value}" for key, value in TINY.items()]
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    command = [sys.executable, "-m", "ocued_kit", "train", "quick", "--out", tmp_path / "run"]
    subprocess.run([*command, *settings], check=True)
    (compiled,) = tmp_path.glob("ocued-kit/jit_play-*-cache")
    before = compiled.stat().st_mtime_ns
    timed = training.train(str(compiled.parent), "quick", "--seed=5", *settings)
    assert timed["steps_learned"] == 320 and 0.1 < timed["gigabytes"] < 4
    assert list(tmp_path.glob("ocued-kit/jit_play-*-cache")) == [compiled]
    assert compiled.stat().st_mtime_ns == before


def test_seeds_and_sweeps_print_a_line_for_each_run(ocued, tmp_path):
    settings = [
        f"--set={key}={value}" for key, value in toy.SETTINGS.items() if "hidden" not in key
    ]
    sweeps = ["--sweep", "network.hidden=[4],[4, 2]", "--sweep", "partner=stay"]
    printed = ocued("train", "quick", "--out", tmp_path, "--seeds", 2, *sweeps, *settings)
    assert [line.split()[0] for line in printed.splitlines()] == [
        f"{tmp_path}/network.hidden={hidden},partner=stay/seed-{seed}"
        for hidden in ("4", "4x2")
        for seed in (0, 1)
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train quick --out run --set epochs", "--set needs KEY=VALUE"),
        ("train quick --out run --sweep envs", "--sweep needs KEY=A,B"),
        ("train quick --out run --sweep envs=4 --sweep Envs=8", "A key is swept twice"),
        ("train quick --out run --process 1", "Give --coordinator HOST:PORT, --processes N"),
        ("evaluate gone/run", "no such policy file or run folder"),
        ("check gone.txt --json", "gone.txt: No such file"),
    ],
)
def test_a_mistake_ends_the_command_with_one_line(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["ocued", *arguments.split()])
    with pytest.raises(SystemExit) as ended:
        cli.main()
    assert message in ended.value.code and "\n" not in ended.value.code
    assert capsys.readouterr().out == ""


def test_that_line_goes_to_standard_error_with_a_failing_exit_and_no_traceback(tmp_path):
    command = [sys.executable, "-m", "ocued_kit", "evaluate", "gone/run"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 1 and ended.stdout == ""
    assert (
        "no such policy file" in ended.stderr.splitlines()[-1] and "Traceback" not in ended.stderr
    )
