"""Presets and files as layers of settings, and how layers merge into the settings of one run."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ocued_kit.arguments import as_path
from ocued_kit.envs.contract import ENVIRONMENTS
from ocued_kit.errors import KitError, about, unknown
from ocued_kit.evaluation.partners import BASELINES, DESIGN, SELF
from ocued_kit.experiment import original
from ocued_kit.experiment.config import RunRecord, dotted
from ocued_kit.experiment.given import ORIGINAL, SWEEP, Layer, for_whom, given, naming_sources
from ocued_kit.experiment.presets import PAPER_RUNS, PRESETS
from ocued_kit.learning.ppo import LEARNERS
from ocued_kit.models.network import NETWORKS
from ocued_kit.runners.runner import CURRICULA
from ocued_kit.settings import declared_by, is_built_in, set_by_class
from ocued_kit.storage.files import MAX_CONFIG_BYTES, parse_toml, read_json, read_text

RESERVED = (SELF, DESIGN, *BASELINES, "test", "validation")  # Even beside a file of that name.
NOT_ORIGINAL = "The keys original.* change a JSON file of the original's. Here, use the kit's own."


def read_layers(source: str | Path) -> list[Layer]:
    """A preset, a TOML file or a JSON file, after the presets that it builds on."""
    name = str(source).lower()
    is_preset = name in PRESETS
    if name in PAPER_RUNS:
        return [*read_layers("paper"), given(PAPER_RUNS[name], f"the preset {name}", by="preset")]
    path = PRESETS.get(name) or as_path("The preset", source)
    if not path.suffix and not path.is_file():
        known = [*PRESETS, *PAPER_RUNS]
        raise unknown("preset", str(source), known, "It is not a settings file either.")
    with about(path):
        if path.suffix.lower() == ".json":
            return [_from_json(path)]
        values = flattened(parse_toml(read_text(path, MAX_CONFIG_BYTES)))
        if not values:
            raise KitError("The file holds no settings.")
        if any(key.startswith("arms.") for key in values):
            raise KitError("It has arms, so it is for `ocued experiment`, or ok.run_experiment.")
        base = str(values.pop("preset", "" if is_preset else "quick")).lower()
        if not is_preset and base not in PRESETS | PAPER_RUNS:
            raise unknown("preset", base, PRESETS | PAPER_RUNS)
    layer = (
        given(values, f"the preset {name}", by="preset") if is_preset else file_layer(path, values)
    )
    return [*read_layers(base), layer] if base else [layer]


def settle(layers: Sequence[Layer]) -> tuple[Layer, list[str]]:
    """Merge layers into the settings of one run. Also gives notes on the original's unused keys."""
    layers, notes = _translated(layers)
    latest = dict(ChainMap(*reversed(layers)))
    with naming_sources(latest, "curriculum"):
        lineage = _lineage(str(latest["curriculum"].value) if "curriculum" in latest else "dr")
    merged: Layer = {}
    for layer in (_under_curricula(lineage, layer) for layer in layers):
        old, new = merged.get("env.name"), layer.get("env.name")
        if new and (not old or old.value != new.value):
            with naming_sources(layer):
                merged = _for_environment(str(new.value), str(old and old.value), merged)
        merged = {key: each for key, each in merged.items() if key not in layer} | layer
    own = set_by_class(CURRICULA[lineage[-1]])  # A preset's values for its parent give way.
    return {k: v for k, v in merged.items() if k not in own or v.by != "preset"}, notes


def _for_environment(new: str, old: str, merged: Layer) -> Layer:
    """The settings that hold when the environment `new` takes the place of `old`.

    The old one's go with it. But a user's subclass keeps them, unless it has a default of its own.
    """
    kind, keys = ENVIRONMENTS[new], [key for key in merged if key.startswith("env.")]
    if old in ENVIRONMENTS and not is_built_in(kind) and issubclass(kind, ENVIRONMENTS[old]):
        own = kind.__mro__[: kind.__mro__.index(ENVIRONMENTS[old])]
        declared = {f"env.{name}" for each in own for name in vars(each)}
        keys = [key for key in keys if key in declared and merged[key].by == "preset"]
    return {key: each for key, each in merged.items() if key not in keys}


def _translated(layers: Sequence[Layer]) -> tuple[Sequence[Layer], list[str]]:
    """The layers, with the preset `paper` and our own settings for any keys of the original's."""
    if not (flags := under(ORIGINAL, dict(ChainMap(*reversed(layers))))):
        return layers, []
    source = " or ".join(dict.fromkeys(flag.source for flag in flags.values()))
    if not under(ORIGINAL, layers[0]):
        raise KitError(f"{NOT_ORIGINAL} ({source} gave {ORIGINAL}{min(flags)})")
    with naming_sources(flags):
        ours, notes = original.translate({key: flag.value for key, flag in flags.items()})
    return [*read_layers("paper"), layers[0], given(ours, source), *layers[1:]], notes


def _under_curricula(names: list[str], layer: Layer) -> Layer:
    """A layer's settings for all curricula, and over them those for each of `names` in turn."""
    tables: dict[str | None, Layer] = {}
    for key, each in layer.items():
        curriculum, setting = for_whom(key)
        if curriculum is not None:
            with naming_sources({key: each}, key):
                curriculum = CURRICULA.spelling(curriculum)
                CURRICULA[curriculum]  # A misspelt name would otherwise pass unnoticed.
        if not key.startswith((SWEEP, ORIGINAL)):
            tables.setdefault(curriculum, {})[setting] = each
    return {key: each for name in [None, *names] for key, each in tables.get(name, {}).items()}


def _lineage(curriculum: str) -> list[str]:
    """The names whose settings hold for a curriculum, with its own last.

    A user's subclass has the settings of its parents, as far up as the first of the kit's own.
    """
    kind, names = CURRICULA[curriculum], [CURRICULA.spelling(curriculum)]
    for parent in [] if is_built_in(kind) else kind.__mro__[1:]:
        names += [name for name in CURRICULA if CURRICULA[name] is parent]
        if is_built_in(parent):
            break
    return names[::-1]


def under(prefix: str, layer: Layer) -> Layer:
    """The values whose keys begin with `prefix`, without it."""
    return {key[len(prefix) :]: each for key, each in layer.items() if key.startswith(prefix)}


def file_layer(path: Path, values: Mapping[str, Any], by: str = "user") -> Layer:
    """A file's values as a layer. Other files that it names are looked for next to it."""

    def locate(name: Any) -> Any:
        if isinstance(name, list):
            return [locate(item) for item in name] or None  # No levels means generated ones.
        is_name = isinstance(name, str) and name and len(name.splitlines()) == 1
        is_file = is_name and name.lower() not in RESERVED and (path.parent / name).exists()
        return str(path.parent / name) if is_file else name

    layer = given(values, str(path), by=by)
    for key, each in layer.items():
        if for_whom(key.removeprefix(SWEEP))[1] in ("levels", "partner", "init"):
            layer[key] = replace(each, value=locate(each.value))
    return layer


def flattened(tables: Mapping[str, Any]) -> dict[str, Any]:
    """TOML's tables by dotted key. A table such as `curricula."plr, accel"` serves both."""
    values: dict[str, Any] = {}
    for key, value in dotted(tables).items():
        names, setting = for_whom(key)
        keys = [f"curricula.{n.strip()}.{setting}" for n in names.split(",")] if names else [key]
        values |= dict.fromkeys(keys, value)
    return values


def _from_json(path: Path) -> Layer:
    """A run's `config.json`, or a file of the original's, where each key has a list of values."""
    record = read_json(path)
    if not (isinstance(record, dict) and "args" in record):
        return file_layer(path, _to_repeat(record), "run")
    if list(record) != ["args"] or not isinstance(record["args"], dict) or not record["args"]:
        raise KitError('A configuration of the original\'s holds {"args": {KEY: [VALUES]}} alone.')
    values: dict[str, Any] = {f"{ORIGINAL}env_name": None}
    for key, options in dotted(record["args"]).items():
        options = options if isinstance(options, list) else [options]
        name = key if key == "seed" and options != [None] else ORIGINAL + key
        values |= {name: options[0]} if len(options) == 1 else {SWEEP + name: options}
    return given(values, str(path))


def _to_repeat(record: Any) -> dict[str, Any]:
    """A stored run's settings. Those of its curriculum are dropped if another is chosen."""
    config = RunRecord.parse(record).config
    values = config.model_dump(mode="json")
    if config.anneal_steps == config.steps:
        del values["anneal_steps"]  # So that a longer repeat of the run anneals for longer too.
    others = NETWORKS[config.network.architecture], LEARNERS[config.learner]
    own = config.groups.keys() - {name for owner in others for name in declared_by(owner)}
    values["curricula"] = {config.curriculum: {name: values.pop(name) for name in sorted(own)}}
    return dotted(values)
