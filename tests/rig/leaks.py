"""Searches bytes for a secret, also where it is base64 or gzip, however deeply."""

import binascii
import gzip
import re
from base64 import b64decode
from contextlib import suppress

_BASE64 = re.compile(rb"[A-Za-z0-9+/]{12,}")


def assert_hidden(content, *secrets):
    __tracebackhide__ = True
    for form in _forms(content, depth=4):
        for secret in secrets:
            at = form.find(secret.encode())
            assert at < 0, f"{secret!r} shows in {form[max(0, at - 200) : at + 100]!r}"


def _forms(content, depth):
    yield content
    if content.startswith(b"\x1f\x8b"):
        with suppress(OSError, EOFError):
            yield from _forms(gzip.decompress(content), depth)
    elif depth:
        for run in set(_BASE64.findall(content)):
            for start in range(4):  # the encoded part may begin anywhere in the run
                with suppress(binascii.Error):
                    yield from _forms(b64decode(run[start:] + b"=="), depth - 1)
