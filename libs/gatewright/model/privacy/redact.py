"""Keeps secrets out of everything that people or the bus can read, and escape codes out of terminals.

Every condition, history entry, log line, span and error passes through `redact`. It knows the private strings of the
process's settings, and of the cluster that the running task works on.
"""

import re
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

from gatewright.model.privacy.private import Private, hide_credentials

MASK = "***"

# With a password it is greedy up to the last @, because people do put an unescaped @ or / in one.
_LOGIN = r"[^\s:/@\"']{0,256}:(?!//)[^\s\"]{1,1024}(?=@)|[^\s/@\"']{1,1024}(?=@)"
# Proxy variables also work without a scheme.
_BEFORE_LOGIN = r"://|(?i:https?_?proxy)\\?[\"']?\s?[:=]\s?\\?[\"']?"
_IN_URL = re.compile(rf"({_BEFORE_LOGIN})({_LOGIN})")
_QUERY = re.compile(r"(://[^\s?\"']{1,1024}\?)([^\s\"'\\=]{1,256}=[^\s\"]*[^\s\"'\\.,:;)]|[\w%-]+)")
_REMEMBERED = 16


class Memory:
    """The private strings of the latest sources. An error may quote values that have been replaced since."""

    def __init__(self, public: Iterable[str] = ()) -> None:
        self.private, self._public = Private(), tuple(public)
        self._sources: dict[frozenset[str], None] = {}

    def add(self, *sources: frozenset[str]) -> None:
        """These stay at least until the next call."""
        present = dict.fromkeys(filter(None, sources))
        is_news = not self._sources.keys() >= present.keys()
        earlier = [each for each in self._sources if each not in present][-_REMEMBERED:]
        self._sources = dict.fromkeys(earlier) | present
        if is_news:
            self.private = Private(frozenset[str]().union(*self._sources), self._public)


# Tasks inherit it, so one cluster's values never shape another's messages.
OF_THE_CLUSTER: ContextVar[Memory | None] = ContextVar("private strings", default=None)
_of_the_process = Private()


def keep_private(strings: Iterable[str], public: Iterable[str] = ()) -> None:
    """For the whole process and its threads, in place of those of an earlier call."""
    global _of_the_process
    _of_the_process = Private(strings, public)


def _mask(_: str) -> str:
    return MASK


def redact(text: str) -> str:
    """For a message, which may quote anything. Call it before cutting one short."""
    if memory := OF_THE_CLUSTER.get():
        text = memory.private.hidden_in(text, _mask)
    return redact_urls(_of_the_process.hidden_in(text, _mask))


def redact_urls(text: str, hide: Callable[[str], str] = _mask) -> str:
    """Hides the user part and the query of each."""
    if "@" in text:
        text = _IN_URL.sub(lambda found: found[1] + ":".join(p and hide(p) for p in found[2].split(":", 1)), text)
    return _QUERY.sub(lambda found: found[1] + hide(found[2]), text) if "?" in text else text


def printable(text: str) -> str:
    """With a space for each control character. Anyone can write escape codes into a cluster's messages."""
    return "".join(char if char.isprintable() else " " for char in text)


def redact_tree(value: Any, key: str = "", *, each: Callable[[str], str] = redact_urls) -> Any:
    """A copy of a JSON value without credentials in its URLs. Names stay, whatever private string they resemble."""
    if isinstance(value, dict):
        return {name: redact_tree(item, str(name), each=each) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_tree(item, key, each=each) for item in value]
    if isinstance(value, str):
        return each(hide_credentials(value, _mask) if key.lower().endswith(("proxy", "image")) else value)
    return value
