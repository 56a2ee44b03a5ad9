"""The cluster's HTTP proxy, as variables for the gateways."""

import re

from gatewright.installer.control_plane.inputs import Inputs
from gatewright.model.objects import dig, text_at
from gatewright.model.registry.kinds import PROXY

PROXY_REF = PROXY.ref("cluster")

# Matches up to the last @, because people do put an unescaped @ or / in a password. The scheme is optional.
_CREDENTIALS = re.compile(r"^([A-Za-z0-9]+://)?.*@", re.DOTALL)


def proxy_variables(observed: Inputs, *, credentials: bool) -> dict[str, str]:
    status = dig(observed.live.get(PROXY_REF), "status", default={})
    found = {"HTTP_PROXY": text_at(status, "httpProxy"), "HTTPS_PROXY": text_at(status, "httpsProxy")}
    if not credentials:
        found = {key: _CREDENTIALS.sub(r"\1", url) for key, url in found.items()}
    direct = text_at(status, "noProxy")
    # A gateway would otherwise try to reach istiod through the proxy.
    if any(found.values()) and not {".svc", "svc", "*"} & {entry.strip() for entry in direct.split(",")}:
        direct = f"{direct},.svc".lstrip(",")
    found["NO_PROXY"] = direct
    return {name: value for key, value in found.items() if value for name in (key, key.lower())}
