"""Which of a user's strings are private, and where a text quotes one.

Helm, YAML and the API server escape, fold, indent and cut what they quote. So a string is known by its words alone.
"""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from gatewright.model.privacy.places import is_safe_in_values, leaves, place_at

_ESCAPE = r"\\++(?:ud[89ab][0-9a-f]{2}\\++u[0-9a-f]{4}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2}|[0abefnrtvLNP])"
_TOKEN = re.compile(rf"{_ESCAPE}|\\++|([^\W_]+)")
_MARK = rf"(?:{_ESCAPE}|\\*+(?:[^\w\s]|_))"
_ADDRESS = re.compile(r"(?s)([A-Za-z][A-Za-z0-9+.-]*://)?(?:(.*)@(?!sha256:))?([^?#]*)(?:([?#])(.*))?")
_VERSION = re.compile(r"v?[0-9]\.[0-9]{1,2}\.[0-9]{1,2}")
_QUOTES = "\"'`"
_SHORT = 4  # a shorter string is recognized only between quotes
_PIECE = 8  # so much of a random word gives it away
_EDGE = 16  # the most punctuation that is hidden at either end
_CUT_WORDS = 64
# Our own messages are made of these. Hiding one there would garble them, and tell what the hidden string is.
_EVERYDAY = (
    "istio istiod pilot proxy gateway gateways gatewright helm nats kubernetes openshift ingress default hidden "
    "available ready release version values class deployment service cluster namespace install upgrade failed error"
)


def hide_credentials(address: str, hide: Callable[[str], str]) -> str:
    """For a URL, a proxy or an image. The user part goes too, since it can be a token."""
    found = _ADDRESS.fullmatch(address)
    scheme, login, rest, mark, query = found.groups() if found else ("", address, "", "", "")
    login = "" if login is None else ":".join(part and hide(part) for part in login.split(":", 1)) + "@"
    return f"{scheme or ''}{login}{rest}{mark or ''}{hide(query) if query else ''}"


def credentials_in(address: str) -> Iterator[str]:
    """A user's name beside a password is left out, unless it looks like a token."""
    if not (found := _ADDRESS.fullmatch(address)):
        return
    user, _, password = (found[2] or "").partition(":")
    arguments = (each.partition("=")[2] or each for each in (found[5] or "").split("&"))
    parts = [password or user, *random_words(user), *arguments]
    yield from filter(None, (form for part in parts for form in (part, unquote(part))))


def random_words(text: str) -> list[str]:
    """Those that no language has."""
    words = _words(text)
    longest = 16 if len(words) <= 4 else 40  # a document has long names of fields
    return [word for word in words if len(word) >= (longest if word.isalpha() else _PIECE)]


def private_in(values: Any) -> frozenset[str]:
    """The strings and numbers in Helm values that are at no safe place, and the credentials in any address."""
    found: set[str] = set()
    for path, leaf in leaves(values):
        text, safe = str(leaf), is_safe_in_values(place_at(path), leaf)
        if not safe:
            found |= {text, *_as_go_prints(leaf)}
        if safe or "://" in text[:20]:
            found.update(credentials_in(text) if "@" in text or "?" in text else ())
    return frozenset(found)


def _as_go_prints(leaf: object) -> list[str]:
    """Helm reads every number as a float."""
    if not isinstance(leaf, int | float):
        return []
    forms = (f"{leaf:.{digits}e}" for digits in range(17))
    return [next(form for form in forms if float(form) == float(leaf))]


def _words(text: str) -> tuple[str, ...]:
    return tuple(filter(None, _TOKEN.findall(text)))


class Private:
    def __init__(self, strings: Iterable[str] = (), public: Iterable[str] = ()) -> None:
        """A string that is made of the words of `public` names is recognized only between quotes."""
        everyday = set(_words(" ".join([_EVERYDAY, *public])))
        self._edges: dict[tuple[str, ...], tuple[int, int]] = {}  # by its words, the punctuation around them
        self._lengths: dict[str, set[int]] = {}  # by first word
        self._quoted_only: set[tuple[str, ...]] = set()
        self._pieces: set[str] = set()
        self._wordless: set[str] = set()
        for text in {each.strip() for each in strings} - {""}:
            words = _words(text)
            if not words:
                self._wordless.add(text)
            elif everyday.issuperset(words) or len("".join(words)) < _SHORT or _VERSION.fullmatch(text):
                self._learn(text)
                self._quoted_only.add(words)
            else:
                encoded = b64encode(text.encode(errors="replace")).decode()
                for form in {text, json.dumps(text)[1:-1], encoded}:
                    self._learn(form)
            for word in set(random_words(text)) - everyday:
                starts = range(0, len(word) - _PIECE + 1, 1 if len(word) <= 100 else _PIECE)
                self._pieces.update(word[at : at + _PIECE].lower() for at in starts)

    def _learn(self, text: str) -> None:
        if spans := [found.span() for found in _TOKEN.finditer(text) if found[1]]:
            words = _words(text)
            before, after = self._edges.get(words, (0, 0))
            left, right = (len(re.findall(_MARK, edge)[:_EDGE]) for edge in (text[: spans[0][0]], text[spans[-1][1] :]))
            self._edges[words] = max(before, left), max(after, right)
            self._lengths.setdefault(words[0], set()).add(len(words))

    def is_one(self, text: str) -> bool:
        return bool(self._edges and _words(text) in self._edges) or text.strip() in self._wordless

    def hidden_in(self, text: str, hide: Callable[[str], str]) -> str:
        for each in sorted(self._wordless, key=len, reverse=True):
            quote = '"' if len(each) < _SHORT else ""
            text = text.replace(f"{quote}{each}{quote}", f"{quote}{hide(each)}{quote}")
        if not self._edges:
            return text
        spans: list[tuple[int, int]] = []
        for start, end in sorted(self._spans(text)):
            if spans and start <= spans[-1][1]:
                spans[-1] = spans[-1][0], max(end, spans[-1][1])
            else:
                spans.append((start, end))
        parts, done = [], 0
        for start, end in spans:
            parts += [text[done:start], hide(text[start:end])]
            done = end
        return "".join([*parts, text[done:]])

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        tokens = [found for found in _TOKEN.finditer(text) if found[1]]
        words = tuple(found[1] for found in tokens)
        for at, word in enumerate(words):
            for length in self._lengths.get(word, ()):
                if (run := words[at : at + length]) in self._edges:
                    start, end = _widened(text, tokens[at].start(), tokens[at + len(run) - 1].end(), *self._edges[run])
                    if run not in self._quoted_only or _is_quoted(text, start, end):
                        yield start, end
            lower = word.lower()
            if self._pieces and any(lower[i : i + _PIECE] in self._pieces for i in range(len(word) - _PIECE + 1)):
                yield tokens[at].span()
            if text.startswith("...", tokens[at].end()):
                cut = (i for i in range(max(0, at - _CUT_WORDS), at + 1) if self._begins_with(words[i : at + 1]))
                yield from ((tokens[i].start(), tokens[at].end()) for i in cut)

    def _begins_with(self, run: tuple[str, ...]) -> bool:
        last = len(run) - 1
        if len("".join(run)) < _SHORT or (last and run[0] not in self._lengths):
            return False
        return any(
            len(each) > last and each[:last] == run[:last] and each[last].startswith(run[last]) for each in self._edges
        )


def _widened(text: str, start: int, end: int, before: int, after: int) -> tuple[int, int]:
    left = re.compile(rf"(?:{_MARK} ?){{0,{before}}}\Z").search(text, max(0, start - 12 * before), start)
    right = re.compile(rf"(?: ?{_MARK}){{0,{after}}}").match(text, end)
    return left.start() if left else start, right.end() if right else end


def _is_quoted(text: str, start: int, end: int) -> bool:
    return start > 0 and text[start - 1] in _QUOTES and text[end : end + 8].lstrip("\\").startswith(text[start - 1])
