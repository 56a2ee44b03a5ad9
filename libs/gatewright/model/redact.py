"""Keeps passwords out of everything that people or the bus can read, and escape codes out of terminals."""

import re
from typing import Any

MASK = "***"

# Greedy up to the last @, because people do put an unescaped @ or / in a password.
_IN_URL = re.compile(r"(://[^\s:/@\"']{0,256}:)[^\s\"]{1,1024}@")
# Proxy variables also work without a scheme.
_IN_PROXY_VARIABLE = re.compile(
    r"(?i)(https?_?proxy\\?[\"']?\s?[:=]\s?\\?[\"']?[^\s:/@\"']{0,256}:)(?!//)[^\s\"]{1,1024}@"
)
_BARE = re.compile(r"^([^\s:/@]{0,256}:)(?!//)\S{1,1024}@")


def redact(text: str) -> str:
    if "@" not in text:
        return text
    return _IN_PROXY_VARIABLE.sub(rf"\1{MASK}@", _IN_URL.sub(rf"\1{MASK}@", text))


def printable(text: str) -> str:
    """With a space for each control character. Anyone can write escape codes into a cluster's messages."""
    return "".join(char if char.isprintable() else " " for char in text)


def redact_tree(value: Any, key: str = "") -> Any:
    """A copy of a JSON value with every string redacted."""
    if isinstance(value, dict):
        return {name: redact_tree(item, str(name)) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_tree(item, key) for item in value]
    if isinstance(value, str):
        return redact(_BARE.sub(rf"\1{MASK}@", value) if key.lower().endswith("proxy") else value)
    return value
