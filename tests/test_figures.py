import shutil
from dataclasses import replace

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from helpers import ROUND, STORED, TINY, contents

import ocued_kit as ok
from ocued_kit import figures
from ocued_kit.envs import kitchen
from ocued_kit.experiment.plan import make_plan
from ocued_kit.figures import measuring, reproducing, saving, tables
from ocued_kit.running import read_experiment

SAMPLE = STORED / "tables-1"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def numbers(ax):
    """A heat map's cells, by row."""
    texts = iter(text.get_text() for text in ax.texts)
    return [
        [next(texts) for _ in ax.get_xticks()] for _ in range(len(ax.texts) // len(ax.get_xticks()))
    ]


def test_the_published_table_is_the_authors_own(shared):
    theirs = pd.read_csv(shared / "published_crossplay.csv")
    pd.testing.assert_frame_equal(figures.Tables()["published"], theirs)


def test_figure_5_gives_the_published_returns_and_names_each_source():
    theirs, ours = figures.with_partners().subfigs
    labels = [label.get_text() for label in theirs.axes[0].get_yticklabels()]
    rows = dict(zip(labels, numbers(theirs.axes[1]), strict=True))
    assert rows["PAIRED, SoftMoE-LSTM"] == ["82", "25", "30", "2", "11"]
    assert rows["specialist"] == ["150", "152", "39", "37", "45"]
    assert (
        "authors' evaluation logs" in theirs.get_suptitle() and "ocued-kit" in ours.get_suptitle()
    )
    labels = [label.get_text() for label in ours.axes[0].get_yticklabels()]
    assert labels == [*figures.Tables()["runs"]["runs"].unique(), "specialist", "random", "stay"]


def test_the_proxys_figure_ends_with_two_people():
    left, right = figures.with_proxy().axes
    labels = [label.get_text() for label in left.get_yticklabels()]
    assert labels == [*figures.Tables()["with_proxy"]["runs"].unique(), "two people"]
    assert numbers(right)[-1] == ["95", "134", "76", "83", "56"]


def test_the_worst_levels_curve_runs_from_the_worst_kitchen_to_the_mean():
    scores = figures.Tables()["suite"].query("runs == 'PLR'").groupby("seed")["mean_return"]
    (line,) = [x for x in figures.worst_levels().axes[0].lines if x.get_label() == "PLR"]
    ends = scores.min().mean(), scores.mean().mean()
    assert line.get_ydata()[[0, -1]] == pytest.approx(ends)


def test_tables_without_the_suite_draw_the_worst_validation_kitchens(tmp_path):
    for name in ("tables.json", "runs.csv", "validation.csv"):
        shutil.copy(tables.OWN / name, tmp_path)
    assert "worst validation kitchens" in figures.worst_levels(tmp_path).get_suptitle()


def test_an_earlier_folder_skips_the_figures_of_later_tables(tmp_path, monkeypatch, capsys):
    optional = ("2_curriculum_levels", "with_proxy", "worst_levels")
    monkeypatch.setattr(saving, "FIGURES", {name: saving.FIGURES[name] for name in optional})
    assert {path.stem for path in figures.save_all(tmp_path, SAMPLE)} == {"2_curriculum_levels"}
    said = capsys.readouterr().err
    assert "No with_proxy." in said and "No worst_levels." in said
    with pytest.raises(ok.KitError, match="validation kitchens"):
        figures.worst_levels(SAMPLE)


def test_a_view_too_small_for_the_validation_kitchens_has_no_rows_for_them(tiny_run):
    card = make_plan("quick", {"view": "grid", "env.height": 5, "env.width": 5}).card
    small = replace(tiny_run, policy=ok.Policy(card, None))
    assert measuring.in_a_set("validation", small, 1).empty


def test_figure_8_has_the_original_parameter_counts():
    counts = [text.get_text() for text in figures.parameters_and_5x5().axes[0].texts]
    assert counts[:3] == ["197,254 + 204,417", "193,670 + 200,833", "316,102 + 323,265"]


def planned(study, out, seeds=None):
    """The config of each seed of each arm."""
    arms = read_experiment(reproducing.STUDIES[study], out, seeds)[0]
    return {label: [job.config for job in group.jobs] for label, (group,) in arms.items()}


def test_the_kits_tables_are_of_the_study_results_with_five_seeds(tmp_path):
    arms, runs = planned("results", tmp_path), figures.Tables()["runs"].groupby("runs", sort=False)
    assert [label for label, _ in runs] == [*arms]
    for label, own in runs:
        expected = [[config.seed, config.steps] for config in arms[label]]
        assert own[["seed", "steps_learned"]].values.tolist() == expected
    equal = [arms[label][0] for label in list(arms)[:8]]
    assert len({(x.steps, x.ppo.entropy_anneal, x.ppo.learning_rate_anneal) for x in equal}) == 1
    for config in equal:
        own = {"curriculum": config.curriculum, "env.generator": config.env.generator}
        usual = make_plan("quick", own | {"anneal_steps": config.steps}).config
        assert config.curriculum in ("dr", "sfl") or config == usual


def test_the_laptops_study_scores_by_advantage_and_its_teacher_has_no_replay(tmp_path):
    arms = {label: config for label, (config,) in planned("laptop", tmp_path, 1).items()}
    assert {config.steps for config in arms.values()} == {4_608_000} and len(arms) == 8
    assert arms["PLR"].plr.score == arms["ACCEL"].plr.score == "absolute-advantage"
    assert arms["PAIRED"].teacher.replay == 0


def test_the_papers_study_is_its_twelve_runs_at_full_length(tmp_path):
    configs = [config for (config,) in planned("paper", tmp_path, 1).values()]
    assert len({(config.curriculum, config.network) for config in configs}) == 12
    assert {(config.steps, config.view) for config in configs} == {(384_000_000, "grid")}


def test_a_run_that_played_three_kitchens_limits_every_row_to_those(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "tables")
    fit = ["cramped_room", "coord_ring", "forced_coord"]
    for name in ("self_play", "with_partners"):
        large = tables.read_table(folder, name)
        large["mean_return"] = 10 + 90 * ~large["level"].isin(fit)
        small = large[large["level"].isin(fit)].assign(runs="small")
        tables.write_table(folder, name, pd.concat([large, small]))
    alone, beside = figures.self_play(folder).axes, figures.with_partners(folder).subfigs[1].axes
    for means, by_kitchen, *_ in (alone, beside):
        assert [bar.get_width() for bar in means.patches[:2]] == [10, 10]
        assert len(by_kitchen.get_xticks()) == 3


def test_stored_tables_open_whole_however_a_spreadsheet_saved_them(tmp_path):
    stored = figures.Tables(SAMPLE)
    assert stored["runs"][["runs", "seed", "steps_learned"]].values.tolist() == [
        ["DR", 0, 320],
        ["DR", 1, 320],
    ]
    folder = shutil.copytree(SAMPLE, tmp_path / "tables")
    for name in measuring.OF_RUNS.keys() - {
        "with_proxy",
        "validation",
        "suite",
    }:  # They came later.
        path = folder / f"{name}.csv"
        header, rows = path.read_text().split("\n", 1)
        text = (
            header.title().replace(",", " , ")
            + "\n"
            + rows
            + "," * len(stored[name].columns[1:])
            + "\n\n"
        )
        path.write_text(text, "utf-8-sig", newline="\r\n")
        pd.testing.assert_frame_equal(figures.Tables(folder)[name], stored[name])
    assert len(figures.self_play(folder).axes) == 4


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("tables.json", '{"format": 2}', "Upgrade"),
        ("self_play.csv", "runs,seed\nDR,0", r"self_play\.csv.*tabs: .*mean_return"),
        ("self_play.csv", "runs,seed,level,mean_return,solved_rate\nDR,0,a,x,1", "self_play.csv"),
        ("self_play.csv", "runs,seed,level,mean_return,solved_rate\n", "has no rows"),
        ("self_play.csv", "runs,seed,level,mean_return,solved_rate\nTotal,,,9,1", "no level"),
    ],
)
def test_damaged_tables_are_refused_by_name(name, text, cause, tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "tables")
    (folder / name).write_text(text)
    with pytest.raises(ok.KitError, match=cause):
        figures.self_play(folder)


def test_tables_without_their_record_are_refused(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "tables", ignore=shutil.ignore_patterns("*.json"))
    with pytest.raises(ok.KitError, match=r"not their tables\.json"):
        figures.Tables(folder)


def test_a_label_is_drawn_as_text_and_a_run_without_snapshots_says_so(tiny_run):
    source = figures.Tables({r"$\oops$": tiny_run.folder})
    figures.training_curves(source).canvas.draw()
    assert source["runs"]["runs"].tolist() == [r"$\oops$"]
    bare = ok.Run(tiny_run.config, tiny_run.logs, tiny_run.policy, None, pd.DataFrame())
    with pytest.raises(ok.KitError, match="snapshot_every"):
        figures.curriculum_levels(bare)


def test_a_study_is_measured_resumed_and_extended(tmp_path, monkeypatch):
    settings = [f"{key} = {value!r}" for key, value in (TINY | {"snapshot_every": ROUND}).items()]
    (tmp_path / "small.toml").write_text("\n".join(["test.episodes = 1", "[arms.DR]", *settings]))
    monkeypatch.setitem(reproducing.STUDIES, "laptop", tmp_path / "small.toml")
    monkeypatch.setattr(measuring, "WALK_LEVELS", 4)
    monkeypatch.setattr(measuring, "TIME_LIMIT", TINY["env.time_limit"])
    (tmp_path / "tables").mkdir()
    for name in ("baselines", "partners", "speed"):  # They are slow, and the same for any runs.
        shutil.copy(tables.OWN / f"{name}.csv", tmp_path / "tables")
    made = figures.Tables(figures.reproduce("laptop", tmp_path, seeds=2))
    log = ok.load_run(tmp_path / "dr/seed-1").logs
    assert made["curves"].query("seed == 1")["steps_learned"].tolist() == [*log["steps_learned"]]
    assert made["levels"]["steps_learned"].tolist() == [160] * 3 + [320] * 3
    assert len(made["self_play"]) == 2 * 5 and len(made["with_partners"]) == 2 * 5 * 4
    assert made["with_proxy"]["runs"].tolist() == ["DR"] * 2 * 5
    assert len(made["validation"]) == 2 * 128 and len(made["suite"]) == 2 * 300
    for (_, _, text), cells in made["walks"].groupby(["rank", "seat", "level"]):
        assert cells["share"].sum() == pytest.approx(1, abs=0.01)
        rows = text.splitlines()
        assert {rows[cell.row][cell.column] for cell in cells.itertuples()} <= set(" A12")

    before = contents(tmp_path / "tables")
    with monkeypatch.context() as patch:
        patch.delattr(measuring, "returns")
        figures.reproduce("laptop", tmp_path, seeds=2)
    with pytest.raises(ok.KitError, match="another study"):
        figures.reproduce("paper", tmp_path)
    assert contents(tmp_path / "tables") == before
    monkeypatch.setattr(reproducing, "OF_RUNS", ["runs"])  # The others are slow to measure again.
    folder = figures.reproduce("laptop", tmp_path, seeds=1, settings={"steps": 5 * ROUND})
    assert figures.Tables(folder)["runs"]["steps_learned"].tolist() == [400]


def test_a_partner_matrix_has_every_pair_and_good_self_play(monkeypatch):
    monkeypatch.setattr(kitchen, "test_levels", lambda: ["cramped_room"])
    pairs = measuring.partners(episodes=1)
    assert len(pairs) == 64 and pairs.query("policy == partner")["mean_return"].min() >= 100


def test_a_run_with_short_episodes_takes_the_same_test_as_the_other_rows():
    run = ok.load_run("chef-dr")
    card = run.policy.card
    card = card.model_copy(update={"env": card.env.model_copy(update={"time_limit": 100})})
    short = replace(run, policy=ok.Policy(card, run.policy.params))
    assert measuring.returns(short, "self", 1).equals(measuring.returns(run, "self", 1))
