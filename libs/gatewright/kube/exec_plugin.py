"""Runs a kubeconfig's credential plugin.

kubernetes-asyncio's runner hides prompts, gives no cluster and forgets a certificate's end: see test_client_library.py.
"""

import asyncio
import os
import time
from dataclasses import replace
from datetime import datetime

import orjson

from gatewright.kube.access import Access
from gatewright.kube.errors import AccessError
from gatewright.model.objects import Json

_EXTENSION = "client.authentication.k8s.io/exec"
_LOGIN_SECONDS = 300  # a person may have to answer
_UNDATED_SECONDS = 600


async def with_plugin(access: Access, plugin: Json, cluster: Json, origin: str) -> Access:
    try:
        status = orjson.loads(await _run(plugin, _request(access, plugin, cluster)))["status"]
        token, certificate, key = (status.get(f) or "" for f in ("token", "clientCertificateData", "clientKeyData"))
        if not (token or (certificate and key)) or not token.isprintable():
            raise ValueError("it gave no usable credentials")
        end = status.get("expirationTimestamp")
        lifetime = max(1, datetime.fromisoformat(end).timestamp() - time.time() - 10) if end else _UNDATED_SECONDS
        return replace(access, token=token, certificate=certificate.encode(), key=key.encode(), lifetime=lifetime)
    except TimeoutError:
        cause, remedy = f"it did not end within {_LOGIN_SECONDS} s", "Log in again."
    except OSError as error:
        cause = f"cannot start {plugin['command']}: {error.strerror}"
        remedy = " ".join(str(plugin.get("installHint") or "Install it.").split())
    except (AttributeError, KeyError, TypeError, orjson.JSONDecodeError):
        cause, remedy = "its `exec` entry or its answer is malformed", "Check that kubectl works with this kubeconfig."
    except ValueError as error:
        cause, remedy = str(error), "Log in again."
    raise AccessError(f"the credential plugin in {origin} failed: {cause}", remedy)


def _request(access: Access, plugin: Json, cluster: Json) -> Json:
    mode = plugin.get("interactiveMode")
    spec: Json = {"interactive": mode != "Never" and os.isatty(0)}
    if mode == "Always" and not spec["interactive"]:
        raise ValueError("it needs a terminal, and there is none")
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = access.as_kubeconfig()["clusters"][0]["cluster"]
        for each in cluster.get("extensions") or ():
            if each["name"] == _EXTENSION:
                spec["cluster"]["config"] = each["extension"]
    return {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}


async def _run(plugin: Json, request: Json) -> bytes:
    """Its stderr is ours, since that is where it prompts and explains."""
    variables = {each["name"]: each["value"] for each in plugin.get("env") or ()}
    process = await asyncio.create_subprocess_exec(
        plugin["command"],
        *(plugin.get("args") or ()),
        stdin=None if request["spec"]["interactive"] else asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | variables | {"KUBERNETES_EXEC_INFO": orjson.dumps(request).decode()},
    )
    try:
        answer, _ = await asyncio.wait_for(process.communicate(), _LOGIN_SECONDS)
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise ValueError(f"{plugin['command']} exited with status {process.returncode}")
    return answer
