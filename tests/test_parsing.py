"""TOML and JSON that Python's own parsers crash on, or read wrongly."""

import pytest

from ocued_kit import KitError
from ocued_kit.storage.files import parse_json, parse_toml


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (parse_toml, "a = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        (parse_toml, "a" + ".a" * 1500 + " = 1", "nested too deeply"),
        (parse_toml, "a = " + "9" * 5000, "more than 100 digits"),
        (parse_toml, "a = [-" + "9" * 400 + "]", "more than 100 digits"),
        (parse_toml, "a = 0x" + "f" * 5000, "more than 100 digits"),
        (parse_toml, "a = ", "not valid TOML"),
        (parse_json, "[" * 100_000, "nested too deeply"),
        (parse_json, "[" * 300 + "]" * 300, "nested too deeply"),
        (parse_json, "9" * 5000, "more than 100 digits"),
        (parse_json, '{"a": ' + "9" * 400 + "}", "more than 100 digits"),
        (parse_json, '{"a": 1, "a": 2}', "given twice"),
        (parse_json, "{", "not valid JSON"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_text_that_cannot_be_used_is_refused_with_its_cause(parse, text, cause):
    with pytest.raises(KitError, match=cause):
        parse(text)


@pytest.mark.parametrize(
    "path", [r"C:\Users\me", r"D:\data", r"C:\new", r"..\new", r"runs\best", r"a\test", r"a\runs"]
)
def test_a_windows_path_needs_single_quotes(path):
    with pytest.raises(KitError, match=r"single quotes.*forward slashes"):
        parse_toml(f'[run]\nlevels = ["{path}"]')
    assert parse_toml(f"init = '{path}'") == {"init": path}


def test_escapes_that_are_meant_are_read():
    text = r'level = "WPW\nOAX"' + "\n" + r'words = "Q:\nWhy?\n\tOne\r\n"' + "\n" + r'p = "C:\\new"'
    assert parse_toml(text) == {"level": "WPW\nOAX", "words": "Q:\nWhy?\n\tOne\r\n", "p": r"C:\new"}
