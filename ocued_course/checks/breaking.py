"""The checks of notebook 8."""

import ocued_kit as ok
from ocued_course.checks import checked
from ocued_kit.envs import kitchen


@checked
def broken(level):
    try:
        chef = ok.evaluate("chef-detour", level, episodes=32)
        script = ok.evaluate("scripted", level, episodes=8)
    except ok.KitError as error:
        raise AssertionError(f"Give a kitchen, such as editor.level. {error}") from None
    assert chef["level"].nunique() == 1, "Give one kitchen, not a set of them."
    chef, script = chef["return"].mean(), script["return"].mean()
    found = f"The chef earns {chef:.0f}, and the script {script:.0f}."
    assert script > 0, f"{found} The script fails too, so this shows no regret."
    assert chef < script / 5, (
        f"{found} The chef still does too well. Try a long way that is one cell wide, in which "
        "the chefs cannot pass each other."
    )
    return f"Right. {found} The estimated regret is {script - chef:.0f}."


@checked
def mixture(levels, own):
    levels = list(levels)
    share = sum(level == own for level in levels) / max(len(levels), 1)
    for_testing = {*kitchen.validation_levels().values(), *kitchen.test_levels().values()}
    assert all(isinstance(level, kitchen.Level) for level in levels), "Each entry must be a level."
    assert not for_testing & {*levels}, "Never train on a validation or test kitchen."
    assert share > 0, "Your kitchen is not in the list."
    assert len({*levels}) > 30, "With so few different kitchens, it will forget. Use more than 30."
    assert share >= 0.05, f"Your kitchen gets only {share:.1%} of the episodes. Repeat it."
    assert share <= 0.8, f"Your kitchen gets {share:.0%} of the episodes. The others need more."
    return f"Right. Your kitchen gets {share:.0%} of the episodes."
