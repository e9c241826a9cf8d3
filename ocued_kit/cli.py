"""The `ocued` command. It parses arguments, calls the library and prints."""

import json
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer
from typer import Argument, Option

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.envs.kitchen.analysis import PASSABLE
from ocued_kit.experiment import benchmark
from ocued_kit.experiment.buffer_benchmark import buffer_times
from ocued_kit.runners.runner import CURRICULA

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
    Option("--level", metavar="NAME_OR_FILE", help="A level, `test` or `validation`. Repeatable."),
]
PARTNERS = "self, chef, random, stay, scripted, a run folder or a policy file."


@app.command()
def train(
    preset: Annotated[
        str,
        Argument(
            metavar="PRESET_OR_FILE", help="quick, local, maze, a TOML file or a config.json."
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder.")],
    curriculum: Annotated[
        str | None, Option(metavar="NAME", help=f"{', '.join(sorted(CURRICULA))}.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Seeds all randomness.")] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Steps to learn from.")] = None,
    levels: Levels = None,
    partner: Annotated[str | None, Option(metavar="WHO", help=PARTNERS)] = None,
    init: Annotated[str | None, Option(metavar="POLICY", help="Start from this policy.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting. Repeatable.")
    ] = None,
) -> None:
    """Train a policy. The same command again resumes it, and more --steps extend it."""
    run = ok.train(
        preset,
        out,
        curriculum=curriculum,
        seed=seed,
        steps=steps,
        levels=levels or None,
        partner=partner,
        init=init,
        settings=dict(map(_setting, settings or [])),
    )
    print(f"{run.folder} holds a policy that has learned from {run.policy.card.steps:,} steps.")


@app.command()
def evaluate(
    policy: Annotated[
        str, Argument(help="A run folder, a policy file, chef, random, stay or scripted.")
    ],
    levels: Levels = None,
    partner: Annotated[str, Option(metavar="WHO", help=PARTNERS)] = "self",
    episodes: Annotated[int, Option(metavar="N", help="For each level and seat.")] = 32,
    seed: Annotated[int, Option(metavar="N", help="Seeds the episodes.")] = 0,
    gif: Annotated[Path | None, Option(metavar="FILE", help="Also draw one episode each.")] = None,
    as_json: AsJson = False,
) -> None:
    """Play a policy, by default on the five test kitchens, and give returns with 95% intervals."""
    played = ok.evaluate(policy, levels or None, partner, episodes, seed)
    table = ok.summarise(played)
    if as_json:
        *rows, overall = json.loads(table.to_json(orient="records"))
        by_level = dict(zip(table.index, rows, strict=False))
        facts = {"partner": partner, "seen": bool(played["seen"].any()), "levels": by_level}
        print(json.dumps(overall | facts, indent=2))
    else:
        print(_table(table.reset_index(), {"solved_rate": "{:.0%}".format}, "{:.2f}"))
    if played["seen"].any():
        print("This policy trained on test levels: these show no generalisation.", file=sys.stderr)
    if gif:
        ok.watch(policy, levels or None, partner, seed).save_gif(gif)
        print(f"Wrote {gif}.", file=sys.stderr)


@app.command()
def check(
    file: Annotated[str, Argument(help="A text file, a .layout file, or a level's name.")],
    as_json: AsJson = False,
) -> None:
    """Read a level and say whether it can be solved. Only a malformed level is an error."""
    level = kitchen.load_level(file)
    facts = kitchen.analyse(level)
    if as_json:
        answer = {
            "text": level.to_text(),
            "solvable": bool(facts.solvable),
            "needs_handoff": bool(facts.needs_handoff),
            "must_pass": [
                item for item, must in zip(PASSABLE, facts.must_pass, strict=True) if must
            ],
        }
        print(json.dumps(answer, indent=2))
    else:
        print(f"{level.to_text()}\n\n{facts}")


@app.command()
def bench(
    envs: Annotated[int, Option(metavar="N", help="Kitchens stepped at once.")] = 256,
    buffer: Annotated[bool, Option("--buffer", help="Time the level buffer instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Measure environment steps a second, beside JaxMARL if it is installed."""
    table, peer = (buffer_times(), "jaxued") if buffer else (benchmark.step_rates(envs), "jaxmarl")
    if as_json:
        print(table.to_json(orient="records", indent=2))
    else:
        print(benchmark.describe_machine())
        formats = {"times_jaxmarl": "{:.1f}", "milliseconds": "{:,.1f}", "share_of_round": "{:.1%}"}
        print(_table(table, {name: text.format for name, text in formats.items()}, "{:,.0f}"))
    if not find_spec(peer):
        print(f"To measure {peer} too, install it: pip install {peer} six", file=sys.stderr)


def _setting(text: str) -> tuple[str, Any]:
    """`KEY=VALUE`. The value is read as TOML, where text needs no quotes."""
    key, equals, value = text.partition("=")
    if not equals:
        raise ok.KitError(f"--set needs KEY=VALUE, such as ppo.epochs=4, not {text!r}.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value.strip()


def _table(frame: pd.DataFrame, formatters: dict[str, Any], floats: str) -> str:
    return frame.to_string(
        index=False, formatters=formatters, float_format=floats.format, na_rep="-"
    )


def main() -> None:
    """Run the command. A user's mistake ends it with one message."""
    try:
        app()
    except (ok.KitError, OSError) as error:
        sys.exit(f"ocued: {error}")
