import pickle

import numpy as np
import pytest
import safetensors.numpy
from helpers import same

import ocued_kit as ok
from ocued_kit.storage import tensor_file


def test_the_file_alone_is_enough_to_play(tiny_run, tmp_path):
    tiny_run.policy.save(tmp_path / "alone.safetensors")
    loaded = ok.load_policy(str(tmp_path / "alone.safetensors"))
    assert loaded.card == tiny_run.policy.card and same(loaded.params, tiny_run.policy.params)
    assert len(ok.evaluate(loaded, episodes=1)) == 5


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: b"", "damaged"),
        (lambda whole: whole[: len(whole) // 2], "damaged"),
        (lambda whole: whole[:-1] + bytes([whole[-1] ^ 1]), "do not match their checksum"),
        (lambda whole: whole.replace(b"route", b"local"), "do not match their checksum"),
        (lambda whole: b"<html>Not found</html>", "is not a policy"),
        (lambda whole: safetensors.numpy.save({"x": np.ones(2)}), "not a policy of ocued-kit"),
    ],
)
def test_a_damaged_file_is_named(damage, message, tiny_run, tmp_path):
    path = tmp_path / "hurt.safetensors"
    path.write_bytes(damage((tiny_run.folder / "policy.safetensors").read_bytes()))
    with pytest.raises(ok.KitError, match=rf"hurt\.safetensors: .*{message}"):
        ok.load_policy(path)


def test_other_files_are_refused_for_what_they_are(tiny_run, tmp_path):
    (tmp_path / "theirs.pkl").write_bytes(pickle.dumps({"params": [1.0] * 9}))
    with pytest.raises(ok.KitError, match="Pickles are never opened"):
        ok.load_policy(tmp_path / "theirs.pkl")
    with pytest.raises(ok.KitError, match="a checkpoint, not a policy"):
        ok.load_policy(max(tiny_run.folder.glob("checkpoints/*")))
    tensor_file.save(tmp_path / "future.safetensors", "policy", 99, {}, {})
    with pytest.raises(ok.KitError, match=r"format 99.*Upgrade"):
        ok.load_policy(tmp_path / "future.safetensors")
