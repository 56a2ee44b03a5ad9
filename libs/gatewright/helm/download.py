"""Runs Helm to download a file of limited size.

Plain HTTP is refused by default, because anyone on the way could change both a chart and its digest.
"""

import ipaddress
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from gatewright.helm.errors import HelmError, PullError
from gatewright.helm.process import helm_version, run

MAX_DOWNLOAD_BYTES = 32 * 2**20

_MEMORY_BYTES = 2**30  # Helm holds a whole answer in memory, however long it is
_REFUSED = re.compile(r'"(http://[^"]+)": (?:refusing to use HTTP_PROXY|proxyconnect tcp: dial tcp 127.0.0.1:0)')
_ALLOW_IT = "Use HTTPS. If you trust the network, pass --plain-http or set GATEWRIGHT_CHART_PLAIN_HTTP=true."


async def download(arguments: Sequence[str], folder: Path, result: str, source: str, *, plain_http: bool) -> Path:
    """Returns the file that matches the pattern `result`. The caller turns a `HelmError` into its own message."""
    await helm_version()
    variables = _registry_login() | ({} if plain_http else _without_plain_http(source)) | {"GOMAXPROCS": "2"}
    too_large = PullError(f"a file of {source} is larger than {MAX_DOWNLOAD_BYTES >> 20} MiB", "Check the source.")
    try:  # the pull as a whole has a timeout, so this run needs none
        await run(arguments, folder, deadline=None, variables=variables, memory=_MEMORY_BYTES)
    except HelmError as error:
        if refused := _REFUSED.search(error.cause):
            cause = f"{refused[1]} is plain HTTP, so anyone on the way could change the chart"
            raise PullError(cause, _ALLOW_IT) from error
        raise too_large if re.search("out of memory|cannot allocate memory", error.cause) else error from None
    if (file := next(folder.glob(result), None)) is None:
        raise HelmError("it is not a Helm chart")
    if file.stat().st_size > MAX_DOWNLOAD_BYTES:
        raise too_large
    return file


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _without_plain_http(source: str) -> dict[str, str]:
    """Helm follows any redirect and has no flag against it, so plain HTTP gets a proxy that cannot exist.

    With `REQUEST_METHOD` set, Go refuses all plain HTTP before it looks at `NO_PROXY`. That includes requests to
    loopback, so a source on loopback gets an empty `NO_PROXY` instead.
    """
    exceptions = {"NO_PROXY": "", "no_proxy": ""} if is_loopback(source) else {"REQUEST_METHOD": "GET"}
    return {"HTTP_PROXY": "http://127.0.0.1:0"} | exceptions


def _registry_login() -> dict[str, str]:
    """Points Helm at the user's registry logins, which are the only part of their Helm state that a pull needs."""
    usual = "~/Library/Preferences" if sys.platform == "darwin" else "~/.config"
    home = os.environ.get("HELM_CONFIG_HOME") or os.path.join(os.environ.get("XDG_CONFIG_HOME") or usual, "helm")
    path = os.environ.get("HELM_REGISTRY_CONFIG") or os.path.expanduser(os.path.join(home, "registry", "config.json"))
    return {"HELM_REGISTRY_CONFIG": os.path.abspath(path)} if os.path.isfile(path) else {}
