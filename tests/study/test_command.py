"""What `ocued play` refuses, all of it before a server starts."""

import socket
import sys

import pytest
from helpers import STORED

from ocued_kit import cli

WALKER = STORED / "format-1/maze.safetensors"


@pytest.fixture
def refusal(monkeypatch, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ocued", "play", "--port=0", *arguments])
        before = list(tmp_path.iterdir())
        with pytest.raises(SystemExit) as ended:
            cli.main()
        assert list(tmp_path.iterdir()) == before
        return ended.value.code

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "ocued_kit.serving.server", None)  # To import it is an error.
    return run


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--level=cramped_rom"], "Did you mean 'cramped_room'?"),
        (["--tabs=0"], "--tabs must be"),
        (["--partner=chief"], "Did you mean 'chef'?"),
        ([f"--partner={WALKER}"], "A policy for the maze"),
        (["--study=absent.toml"], "absent.toml: No such file"),
        (["--study=."], "Is a directory"),
        (["--study=example", "--partner=chef"], "Give --study alone."),
        (["--port=65536"], "--port must be from 0 to 65,535"),
    ],
)
def test_a_wrong_argument_gets_one_message(refusal, arguments, cause):
    assert cause in refusal(*arguments)


def test_a_partner_who_cannot_play_a_round_is_named(refusal, tmp_path):
    joint = STORED / "format-4/mat.safetensors"
    text = f"instructions = 'Cook.'\nkitchens = ['coord_ring']\npartners = ['{joint}']\n"
    (tmp_path / "study.toml").write_text(text + "practice.steps = 0")
    message = refusal("--study=study.toml")
    assert f"{joint} in coord_ring: A joint policy cannot" in message


def test_a_port_in_use_is_named(refusal):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert f"Port {port} cannot be used: Address already in use" in refusal(f"--port={port}")


def test_a_missing_voila_is_named(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "voila", None)
    assert "extra `play`: pip install voila" in refusal()
