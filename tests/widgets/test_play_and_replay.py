import base64
import json
import zlib
from dataclasses import replace
from functools import partial
from operator import itemgetter

import jax
import numpy as np
import pytest
from helpers import KEY, STORED, begin, same

import ocued_kit as ok
from ocued_kit.envs import kitchen
from ocued_kit.envs.stacks import stack, take, unstack
from ocued_kit.evaluation.episode import Episode
from ocued_kit.learning import rollout
from ocued_kit.widgets import Play, Replay
from ocued_kit.widgets.panels import panels

POLICIES = ["run", "grid.safetensors", "local.safetensors", "maze.safetensors"]


def test_a_whole_game_follows_the_rules_with_no_compiling_and_no_new_sprite(caplog):
    play = Play("cramped_room", "chef", seat=1)
    play._game.compiled.result()
    with jax.log_compiles():
        for time in range(405):
            play._do_step([0, time % 6])
    assert "Compiling" not in caplog.text
    episode = play.episode
    assert episode.actions[:, 1].tolist() == [time % 6 for time in range(400)]
    assert play._frame["score"] == episode.rewards.sum() > 0
    assert len(play._sheet.pictures()) == len(play._pictures)
    state = episode.states[0]
    for actions in episode.actions:
        state, _ = episode.env.step(KEY, state, actions)
    assert same(state, episode.states[-1])


@pytest.mark.always
def test_a_refused_change_leaves_the_game_and_a_new_game_keeps_the_last_episode():
    play = Play(partner="stay")
    with pytest.raises(ok.KitError, match="Nothing has been played"):
        Replay(play.episode)
    play._do_step([2, 0])
    walker = STORED / "format-1" / "maze.safetensors"
    wrongs = [("seat", 2), ("partner", "self"), ("partner", walker), ("level", [])]
    for name, wrong in wrongs + [(own, None) for own in ("level", "partner", "seat", "real_time")]:
        with pytest.raises(ok.KitError):
            setattr(play, name, wrong)
    assert play._frame["steps"] == 1 and (play.seat, play.partner) == (0, "stay")
    play.level = "coord_ring"
    assert play._frame["steps"] == 0 and play.episode.actions.tolist() == [[2, 4]]
    with pytest.raises(ok.KitError, match="seat must be"):
        Play(seat=None)


def test_the_page_chooses_among_the_kitchens_that_were_given_and_no_others(tmp_path):
    ring, cramped = kitchen.load_level("coord_ring"), kitchen.load_level("cramped_room")
    play = Play({"ring": ring, "small": "cramped_room"}, "stay")
    assert play.level == ring and play._frame["kitchens"] == ["ring", "small"]
    (tmp_path / "other.txt").write_text(ring.to_text())
    for name in ("small", "coord_ring", str(tmp_path / "other.txt")):
        play._do_start("stay", seat=1, level=name)
        play._do_step([kitchen.STAY] * 2)
        assert play.level == play.episode.states[0].level == cramped
        assert (play._frame["kitchen"], play._frame["kitchens"]) == ("small", ["ring", "small"])
    play.level = "forced_coord"
    assert play._frame["kitchens"] == ["forced_coord"]


def test_the_menu_offers_the_human_proxy_and_it_cooks():
    play = Play(partner="stay")
    play._do_start("human-proxy", seat=0)
    for _ in range(400):
        play._do_step([kitchen.STAY] * 2)
    assert play.episode.players[1].fingerprint() == ok.load_policy("human-proxy").fingerprint()
    assert any(state.holding[1] for state in play.episode.states)


def test_a_game_is_not_saved_under_the_name_of_another_format(tmp_path):
    with pytest.raises(ok.KitError, match=r"not as \.csv\. Name it .*p01\.safetensors"):
        Play(partner="stay")._do_save(str(tmp_path / "p01.csv"), replace=False)
    assert not list(tmp_path.iterdir())


def test_a_program_saves_an_episode_under_any_name(tmp_path):
    episode = ok.load_episode(STORED / "format-4/episode.safetensors")
    episode.save(tmp_path / "game.json")
    assert same(ok.load_episode(tmp_path / "game.json").actions, episode.actions)


@pytest.mark.parametrize("name", POLICIES)
def test_a_replay_shows_the_chances_values_and_views_that_the_policy_had(name, tmp_path):
    policy = ok.load_policy(STORED / "format-1" / name)
    normal = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    sharp = jax.tree.map(lambda x: np.asarray(x) + 0.3 * normal(x.shape), policy.params)
    policy, env = ok.Policy(policy.card, sharp), policy.env

    @jax.jit
    def play(player, levels):
        seats = rollout.self_play(env, player, 1, learns=True)
        games, contexts = rollout.start(env, KEY, levels, seats), rollout.prepare(levels, seats)
        played = rollout.rollout(env, KEY, levels, contexts, seats, games, 6)[1]
        return take(games.state, 0), played.of_envs(0)

    level = env.level_sets()["validation"]["paper-0" if env.agents == 2 else "carved-40"]
    first, played = jax.device_get(play(policy.player, stack([level])))
    states = [first, *unstack(played.state)]
    episode = Episode(states, played.actions, played.outcome.reward, env, (policy,) * env.agents)
    episode.save(tmp_path / "episode")

    data = json.loads(json.dumps(Replay(tmp_path / "episode")._data, allow_nan=False))
    for seat, shown in enumerate(data["episodes"][0]["seats"]):
        observation, decision = jax.tree.map(
            itemgetter(np.s_[:, seat]), (played.learner.observation, played.learner.decision)
        )
        chance = np.array(shown["chances"])[np.arange(6), shown["taken"]]
        alone = (np.array(shown["taken"]) < 3) | (env.agents == 2)  # A maze's idle actions merge.
        assert chance[alone] == pytest.approx(np.exp(decision.log_prob)[alone], abs=2e-3)
        assert shown["values"][:6] == pytest.approx(np.array(decision.value), abs=2e-3)
        packed = [zlib.decompress(base64.b64decode(panel["values"])) for panel in shown["panels"]]
        totals = sum(np.frombuffer(part, "<f4").reshape(7, -1).sum(1) for part in packed)
        seen = sum(np.reshape(part, (6, -1)).sum(1) for part in jax.tree.leaves(observation.own))
        assert totals[:6] == pytest.approx(np.array(seen, float), abs=1e-3)


def test_the_labels_of_the_route_view_name_what_is_there():
    view, level = kitchen.RouteView(), kitchen.load_level("cramped_room")
    state = begin(level, (kitchen.LEFT, kitchen.UP), holding=[2, 1])
    seen = jax.jit(lambda state: view.observe(view.prepare(state.level), state, 0))(state)
    lit = {
        (panel.title, panel.rows[row], panel.columns[column])
        for panel in panels(view, np.array(seen)[None])
        for row, column in np.argwhere(panel.values[0] == 1)
    }
    assert lit >= {
        ("routes", "onion pile", "facing it"),
        ("next to me", "ahead", "onion pile"),
        ("my partner is", "next to me", "back"),
        ("holding", "me", "plate"),
        ("holding", "partner", "onion"),
        ("partner faces", "", "right"),
    }


def test_a_view_of_your_own_is_shown_array_by_array():
    seen = {"image": np.ones((3, 4, 5, 2)), "vector": np.ones((3, 20)), "clock": np.ones(3)}

    class Mine(kitchen.RouteView):  # Its parent's labels do not fit it.
        pass

    shapes = [panel.values.shape[1:] for panel in panels(Mine(), seen)]
    assert shapes == [(1, 1), (4, 5), (4, 5), (2, 16)]


@pytest.mark.parametrize("wrong", ["absent", STORED / "format-1/run/policy.safetensors", 3])
def test_what_is_not_an_episode_is_refused(wrong):
    with pytest.raises(ok.KitError, match="episode"):
        Replay(wrong)


def test_a_joint_policy_or_a_wrapped_view_is_replayed_without_chances_that_would_mislead():
    episode = ok.load_episode(STORED / "format-4/episode.safetensors")
    players = episode.players[0], ok.load_policy(STORED / "format-4/mat.safetensors")
    (shown,) = Replay(replace(episode, players=players))._data["episodes"]
    assert [list(seat) for seat in shown["seats"]] == [["title", "taken"]] * 2
