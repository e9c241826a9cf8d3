"""The `ocued` command. It parses arguments, calls the library and prints."""

import gc
import json
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import ocued_kit as ok
from ocued_kit.arguments import as_path
from ocued_kit.benchmarks.command import bench
from ocued_kit.compiler import quick_jit
from ocued_kit.envs.level_value import MAX_TEXT
from ocued_kit.envs.settings import EnvSettings
from ocued_kit.errors import about
from ocued_kit.evaluation.partners import DESIGN, baselines_for
from ocued_kit.evaluation.population import HELD_OUT
from ocued_kit.evaluation.statistics import seed_matrix, worst_tenth
from ocued_kit.experiment import presets, reports
from ocued_kit.experiment.given import arguments, from_flag, given
from ocued_kit.experiment.populating import folder_for_each
from ocued_kit.runners.runner import CURRICULA
from ocued_kit.serving.command import play
from ocued_kit.startup import join_processes, use_compilation_cache
from ocued_kit.storage.files import read_stream, write_atomically, write_csv

app = typer.Typer(
    help="Train chefs on generated kitchens, and test them on kitchens that they have never seen.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Levels = Annotated[
    list[str] | None,
    Option("--level", metavar="NAME_OR_FILE", help="A level, or a set such as test. Repeatable."),
]
Steps = Annotated[int | None, Option(metavar="N", help="Steps for a run to learn from.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting. Repeatable.")
]
Imports = Annotated[
    list[Path] | None,
    Option("--import", metavar="FILE.py|RUN", help="Run your code, or that in a run. Repeatable."),
]
Episodes = Annotated[int, Option(metavar="N", help="For each level, partner and seat.")]
Seed = Annotated[int, Option(metavar="N", help="Seeds the episodes.")]
PRESETS = (
    f"{', '.join(presets.PRESETS)}, one of the paper's runs such as baseline_p_plr_s5, a TOML "
    "file, a run's config.json, or a JSON configuration of the original's."
)
POLICIES = "A run folder, one of seeds, a policy file, chef, random, stay, scripted or specialist."
PARTNERS = "self, {}, chef, random, stay, scripted, a run folder, a policy file or a population."
TESTERS, TRAINERS = PARTNERS.format(f"{HELD_OUT}, human-proxy, seeds"), PARTNERS.format(DESIGN)


@app.command()
def train(
    preset: Annotated[str, Argument(metavar="PRESET_OR_FILE", help=PRESETS)],
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder.")],
    curriculum: Annotated[
        str | None, Option(metavar="NAME", help=f"{', '.join(sorted(CURRICULA))}.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Seeds all randomness.")] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="Train N seeds together.")] = None,
    steps: Steps = None,
    levels: Levels = None,
    partner: Annotated[str | None, Option(metavar="WHO", help=TRAINERS)] = None,
    init: Annotated[str | None, Option(metavar="POLICY", help="Start from this policy.")] = None,
    settings: Changes = None,
    sweep: Annotated[
        list[str] | None, Option(metavar="KEY=A,B", help="A run for each value. Repeatable.")
    ] = None,
    imports: Imports = None,
    wandb: Annotated[str | None, Option(metavar="PROJECT", help="Also log to W&B.")] = None,
    coordinator: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Across hosts: where process 0 listens.")
    ] = None,
    processes: Annotated[int | None, Option(metavar="N", help="Across hosts: how many.")] = None,
    process: Annotated[int | None, Option(metavar="N", help="Across hosts: which this is.")] = None,
) -> None:
    """Train a policy. The same command again resumes it, and more --steps extend it."""
    changes = from_flag("--set", settings) | given({"levels": levels} if levels else {}, "--level")
    changes |= arguments(
        "--", curriculum=curriculum, seed=seed, steps=steps, partner=partner, init=init
    )
    grid: dict[str, Any] = from_flag("--sweep", sweep)
    if (coordinator, processes, process) != (None, None, None):
        join_processes(coordinator, processes, process)
        changes = given({"devices": "all"}, "--coordinator") | changes
    _import(imports)  # Processes must have met before any code uses JAX.
    with ok.log_to_wandb(wandb) if wandb else nullcontext() as callback:
        runs = ok.train(preset, out, seeds=seeds, settings=changes, sweep=grid, callback=callback)
    for run in runs if isinstance(runs, list) else [runs]:
        print(f"{run.folder} holds a policy that has learned from {run.policy.card.steps:,} steps.")


@app.command()
def evaluate(
    policy: Annotated[str, Argument(help=POLICIES)],
    levels: Levels = None,
    partner: Annotated[str, Option(metavar="WHO", help=TESTERS)] = "self",
    episodes: Episodes = 32,
    seed: Seed = 0,
    seat: Annotated[
        int | None, Option(metavar="0|1", help="Beside a partner, play only this seat.")
    ] = None,
    gif: Annotated[Path | None, Option(metavar="FILE", help="Also draw one episode each.")] = None,
    as_json: AsJson = False,
    imports: Imports = None,
) -> None:
    """Play a policy, by default on the five test kitchens, and give returns with 95% intervals."""
    _import(imports)
    played = ok.evaluate(policy, levels or None, partner, episodes, seed, seat)
    table = ok.summarise(played)
    if as_json:
        *rows, overall = reports.records(table)
        by_level = dict(zip(table.index, rows, strict=False))
        means = played.assign(seed=played.get("seed", 0)).pivot_table("return", "seed", "level")
        facts = {"partner": partner, "levels": by_level}
        overall["worst_tenth"] = worst_tenth(means)
        print(json.dumps(overall | facts, indent=2))
    else:
        print(reports.plain(table.reset_index(), {"solved_rate": "{:.0%}".format}, "{:.2f}".format))
    if "seed" in played:
        note = "The intervals are over seeds, and need three."
        print(f"These are {played['seed'].nunique()} seeds together. {note}", file=sys.stderr)
    if played["seen"].any():
        print("This policy trained on test levels: these show no generalisation.", file=sys.stderr)
    if gif:
        ok.watch(policy, levels or None, partner, seed, seat or 0).save_gif(gif)
        print(f"Wrote {gif}.", file=sys.stderr)


@app.command()
def compare(
    runs: Annotated[
        list[str], Argument(metavar="RUN...", help="A run folder, or one of seeds or of a sweep.")
    ],
    levels: Levels = None,
    partner: Annotated[str, Option(metavar="WHO", help=TESTERS)] = "self",
    episodes: Episodes = 32,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Also write the table.")] = None,
    latex: Annotated[Path | None, Option(metavar="FILE", help="Also write it as LaTeX.")] = None,
    as_json: AsJson = False,
    imports: Imports = None,
) -> None:
    """Evaluate runs, and give a row for each group of seeds, with 95% intervals over seeds."""
    _import(imports)
    table = ok.compare(runs, levels or None, partner, episodes)
    if as_json:
        print(json.dumps(reports.records(table.reset_index()), indent=2))
    else:
        print(reports.readable(table).to_string(index=False))
    if csv:
        write_csv(as_path("--csv", csv), table.reset_index())
    if latex:
        write_atomically(as_path("--latex", latex), reports.latex(table).encode())


@app.command()
def experiment(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="Settings, with [arms.NAME] tables.")],
    out: Annotated[Path, Option(metavar="DIR", help="For the runs, the table and the figure.")],
    imports: Imports = None,
) -> None:
    """Train named arms with several seeds each, and compare them. A repeat resumes it."""
    _import(imports)
    print(reports.with_differences(ok.run_experiment(file, out)))
    print(f"{out} holds table.csv, returns.csv and figure.png.", file=sys.stderr)


@app.command()
def cross_play(
    policies: Annotated[list[str], Argument(metavar="POLICY...", help=POLICIES)],
    levels: Levels = None,
    partners: Annotated[
        list[str] | None, Option("--partner", metavar="WHO", help=f"{TESTERS} Repeatable.")
    ] = None,
    episodes: Episodes = 100,
    seed: Seed = 0,
    baselines: Annotated[bool, Option(help="Also play random, stay and specialist.")] = True,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Also write every episode.")] = None,
    as_json: AsJson = False,
    imports: Imports = None,
) -> None:
    """Play policies beside partners, by default held-out ones, and say who did the work."""
    _import(imports)
    partners = partners or [HELD_OUT]
    everyone = list(dict.fromkeys(policies + (baselines_for(partners) if baselines else [])))
    played = ok.cross_play(everyone, levels or None, partners, episodes, seed)
    columns = ["level" if played["level"].nunique() <= 12 else "group", "skill"]
    tables = {by: ok.cross_play_table(played, by).reset_index() for by in columns if by in played}
    if as_json:
        rows = {by: reports.records(table) for by, table in tables.items()}
        print(json.dumps(rows, indent=2))
    else:
        shares = ["of_specialist", "of_best", "solved_rate", "stalled"]
        shares += ["onions", "plates", "deliveries"]
        percent = dict.fromkeys(shares, "{:.0%}".format)
        print(
            *(reports.plain(table, percent, "{:.1f}".format) for table in tables.values()),
            sep="\n\n",
        )
        if "self_play" in played:
            print(f"\n{seed_matrix(played).to_string(float_format='{:.1f}'.format, na_rep='-')}")
    if seen := ", ".join(played.loc[played["seen"], "policy"].unique()):
        print(f"Trained on test levels, so no sign of generalisation: {seen}.", file=sys.stderr)
    if csv:
        write_csv(as_path("--csv", csv), played)


@app.command()
def population(
    out: Annotated[Path, Option(metavar="DIR", help="The population's folder.")],
    levels: Levels = None,
    preset: Annotated[
        str | None, Option(metavar="PRESET_OR_FILE", help="specialist, or with no level quick.")
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="Runs, besides the specialist's.")] = 8,
    seed: Annotated[
        int | None, Option(metavar="N", help="The first run's: 1000, or 0 with --held-out.")
    ] = None,
    steps: Steps = None,
    settings: Changes = None,
    held_out: Annotated[bool, Option("--held-out", help="Mark it as for testing only.")] = False,
    imports: Imports = None,
) -> None:
    """Train partners of three skills and a specialist for each --level. A repeat resumes it."""
    _import(imports)
    options: dict[str, Any] = {"preset": preset, "seeds": seeds, "seed": seed, "steps": steps}
    options |= {"settings": from_flag("--set", settings), "held_out": held_out}
    for folder, level in folder_for_each(out, levels, preset).items():
        made = ok.make_population(folder, level, **options)
        print(f"{folder} holds {len(made.members)} partners and a specialist.")


@app.command()
def figures(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="[SOURCE]...", help="Run folders, or one folder of tables."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="figures, or with a source my-figures.")
    ] = None,
    imports: Imports = None,
) -> None:
    """Draw the paper's figures as PNG and PDF, from the kit's tables or from your own runs."""
    from ocued_kit.figures import save_all

    _import(imports)
    source = sources[0] if sources and len(sources) == 1 else sources or None
    print(*save_all(out or ("my-figures" if source else "figures"), source), sep="\n")


@app.command()
def reproduce(
    study: Annotated[str, Argument(help="results, laptop, or paper, which needs GPUs.")],
    out: Annotated[Path, Option(metavar="DIR", help="For the runs and their tables.")],
    seeds: Annotated[int, Option(metavar="N", help="Of each run.")] = 3,
    settings: Changes = None,
    imports: Imports = None,
) -> None:
    """Train the runs behind the figures, and make their tables. A repeat resumes it."""
    from ocued_kit.figures import reproduce

    _import(imports)
    folder = reproduce(study, out, seeds, from_flag("--set", settings))
    print(f"{folder} holds the tables. Draw them with: ocued figures {shlex.quote(str(folder))}")


@app.command()
def check(
    file: Annotated[
        str, Argument(help="A text file, a .layout file, a level's name, or - for standard input.")
    ],
    as_json: AsJson = False,
) -> None:
    """Read a level and say whether it can be solved. Only a malformed level is an error."""
    env = EnvSettings().build()
    if file == "-":
        with about("Standard input"):  # A single line would be taken for a name or a file.
            level = env.read_level(read_stream(sys.stdin.buffer, MAX_TEXT) + "\n\n")
    else:
        level = env.read_level(file)
    if as_json:
        facts = quick_jit(env.describe)(level)
        answer = {name: bool(facts[name]) for name in ("solvable", "needs_handoff")}
        passed = [x.removeprefix("pass_") for x in facts if x.startswith("pass_") and facts[x]]
        print(json.dumps({"text": level.to_text(), **answer, "must_pass": passed}, indent=2))
    else:
        print(f"{level.to_text()}\n\n{env.palette().judge(level)[1]}")


app.command()(play)
app.command()(bench)


def _import(sources: list[Path] | None) -> None:
    for source in sources or []:
        ok.import_code(source)


def main() -> None:
    """Run the command. A user's mistake ends it with one message."""
    use_compilation_cache()
    gc.freeze()  # Else Python searches all that was imported for garbage, again and again.
    try:
        app()
    except (ok.KitError, OSError) as error:
        sys.exit(f"ocued: {error}")
