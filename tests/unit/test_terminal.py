"""How the commands keep text plain."""

import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.cli.terminal import Cell, paint, safe, table


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters()))
def test_any_text_becomes_one_printable_line(text):
    assert safe(text).isprintable()


def test_colour_needs_a_terminal_and_no_objection_and_never_shifts_a_column(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: False)
    assert paint("a", "red") == "a"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert table([[Cell("a", "red"), "b"], ["ccc", "d"]]) == ["\x1b[31ma\x1b[0m    b", "ccc  d"]
    monkeypatch.setenv("NO_COLOR", "1")
    assert paint("a", "red") == "a"
