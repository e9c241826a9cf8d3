"""The checks of notebook 3."""

import jax.numpy as jnp
import numpy as np

from ocued_course.checks import checked, compare, compiles, rounds


@checked
def replay_chances(replay_chances):
    scores, staleness = np.array([0.3, 0.9, 0.1, 0.5, 0.7]), np.array([4.0, 1, 9, 0, 6])
    ranks, beta, rho = np.array([4, 1, 5, 3, 2]), 0.5, 0.3

    def mixed(weights=ranks ** (-1 / beta), staleness=staleness, rho=rho):
        return (1 - rho) * weights / weights.sum() + rho * staleness / staleness.sum()

    given = jnp.array(scores), jnp.array(staleness), beta, rho
    found, order = replay_chances(*given), np.argsort(-scores)
    unscaled = (1 - rho) * ranks**-2.0 + rho * staleness
    with np.errstate(all="ignore"):
        from_zero = mixed((ranks - 1) ** -2.0)
    mistakes = {
        "The ranks start at 0, so you divide by 0. The highest score has rank 1.": from_zero,
        "The lowest score has rank 1 here. Sort from high to low.": mixed((6 - ranks) ** -2.0),
        "One `argsort` gives the order, and not the ranks. Use two.": mixed((order + 1) ** -2.0),
        "This uses the scores themselves. Use their ranks.": mixed(scores**-2),
        "The power needs its minus sign, or the last rank is preferred.": mixed(ranks**2.0),
        "The power is -1 / beta, and not -beta.": mixed(ranks**-beta),
        "This ignores the temperature.": mixed(1 / ranks),
        "This ignores the staleness.": mixed(rho=0),
        "Rho and 1 - rho are swapped.": mixed(rho=1 - rho),
        "Divide each term by its own sum, before you mix them.": unscaled / unscaled.sum(),
    }
    case = "five levels, whose chances must add up to 1,"
    compare(found, mixed(), mistakes, "Give one chance for each level.", case)
    compiles(replay_chances, *given)
    return "Right."


@checked
def plr_round(plr_round):
    for replays, kind in {False: rounds.NEW, True: rounds.REPLAYED}.items():
        runner = rounds.StandIn(replays)
        state, happened = rounds.run(plr_round, runner)
        games, learned, buffer = happened.rollout, state.student.learned, state.buffer
        assert runner.coin is not None, "Ask `runner.replays` whether this round replays."
        assert games.levels.kind == kind, (
            "Replay levels from the buffer if `replays` is true, and else play new ones."
        )
        if replays:
            assert learned == kind, "The student must learn from replayed levels. Keep the new one."
            assert buffer.draws, "Keep the buffer that `draw` gives back, or nothing gets stale."
        else:
            assert not learned, "This learns from new levels. Robust PLR only scores them."
            assert not buffer.draws, "A round that replays nothing must draw nothing."
        assert buffer.offered == kind, "Offer the levels of every round, and keep the new buffer."
        rounds.fresh_keys(
            state, the_coin=runner.coin, the_levels=games.levels.key, the_games=games.key
        )
        rounds.with_keys(plr_round, runner)
    return "Right."


@checked
def first(regret, max_mc, lowest_return):
    regret, max_mc, lowest = (str(x).strip().upper() for x in (regret, max_mc, lowest_return))
    assert {regret, max_mc, lowest} <= {*"ABC"}, 'Give each answer as "A", "B" or "C".'
    assert regret != "A", "Regret: a low return is not enough. Could any policy do better there?"
    assert regret != "B", "Regret: that is the highest best return. Subtract the chef's return."
    assert max_mc != "C", "MaxMC subtracts the critic's value, and not the chef's mean return."
    assert max_mc != "A", "MaxMC: the highest score is ranked first, not the lowest."
    assert lowest == "A", "Lowest return looks at the chef's return alone, and not at the best."
    return "Right. For A, B and C, the regrets are 0, 20 and 170, and MaxMC gives 0, 210 and 38."


@checked
def positive_value_loss(positive_value_loss):
    given = np.random.default_rng(0).normal(size=(4, 3, 2)).round(1)
    right, positive = given.clip(0).mean((0, 2)), given.clip(0).sum((0, 2))
    mistakes = {
        "This counts negative advantages by their size. Count them as 0.": abs(given).mean((0, 2)),
        "This takes the mean first, so good and bad steps cancel.": given.mean((0, 2)).clip(0),
        "This keeps the negative advantages.": given.mean((0, 2)),
        "This is the sum. Use the mean.": positive,
        "This is the largest advantage. `max` reduces, and `maximum` compares.": given.max((0, 2)),
        "This leaves out the other steps. They count, as 0.": positive / (given > 0).sum((0, 2)),
    }
    shape = "Give one score for each level: take the mean over the steps and the chefs."
    compare(positive_value_loss(jnp.array(given)), right, mistakes, shape, "our three levels")
    compiles(positive_value_loss, given)
    return "Right."


@checked
def proportional(proportional):
    scores = np.array([0.2, 0.9, 0.5, 0.1])
    for beta in [0.5, 2.0]:
        found = np.asarray(proportional(jnp.asarray(scores), beta), float)
        assert found.shape == scores.shape, "Give one chance for each level."
        assert abs(found.sum() - 1) < 1e-3, "The chances must add up to 1."
        mistakes = {
            "This ignores the temperature.": scores,
            "This has the power beta. Low temperatures must prefer high scores.": scores**beta,
            "This still uses the ranks.": np.array([3, 1, 2, 4]) ** (-1 / beta),
            "This prefers low scores. The minus sign was only for ranks.": scores ** (-1 / beta),
            "This is a softmax. Use a power of the score.": np.exp(scores / beta),
        }
        for message, wrong in mistakes.items():
            assert not np.allclose(found, wrong / wrong.sum(), atol=1e-3), message
        close = np.allclose((found / found[1]) ** beta, scores / scores[1], atol=5e-3)
        assert close, f"For the scores {scores} and beta = {beta}, it should not give {found}."
    return "Right."
