"""Runs a kubeconfig's credential plugin.

kubernetes-asyncio's runner hides prompts, gives no cluster and forgets a certificate's end: see test_client_library.py.
"""

import asyncio
import os
import signal
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import orjson

from gatewright.kube.access import Access
from gatewright.kube.errors import AccessError
from gatewright.model.objects import Json

_EXTENSION = "client.authentication.k8s.io/exec"
_LOGIN_SECONDS = 300  # a person may have to answer
_UNATTENDED_SECONDS = 30
_UNDATED_SECONDS = 600


async def with_plugin(access: Access, plugin: Json, cluster: Json, origin: str, *, attended: bool = True) -> Access:
    seconds, remedy = (
        (_LOGIN_SECONDS, "Log in again.") if attended else (_UNATTENDED_SECONDS, "Its output is in the log.")
    )
    try:
        async with asyncio.timeout(seconds):  # `wait_for` loses a cancellation that comes as the command ends
            status = orjson.loads(await _run(plugin, _request(access, plugin, cluster, attended), attended))["status"]
        token, certificate, key = (status.get(f) or "" for f in ("token", "clientCertificateData", "clientKeyData"))
        if not (token or (certificate and key)) or not token.isprintable():
            raise ValueError("it gave no usable credentials")
        end = status.get("expirationTimestamp")
        lifetime = max(1, datetime.fromisoformat(end).timestamp() - time.time() - 10) if end else _UNDATED_SECONDS
        return replace(access, token=token, certificate=certificate.encode(), key=key.encode(), lifetime=lifetime)
    except TimeoutError:
        cause = f"it did not end within {seconds} s"
    except OSError as error:
        cause = f"cannot start {plugin['command']}: {error.strerror}"
        remedy = " ".join(str(plugin.get("installHint") or "Install it.").split())
    except (AttributeError, KeyError, TypeError, orjson.JSONDecodeError):
        cause, remedy = "its `exec` entry or its answer is malformed", "Check that kubectl works with this kubeconfig."
    except ValueError as error:
        cause = str(error)
    raise AccessError(f"the credential plugin in {origin} failed: {cause}", remedy)


def _request(access: Access, plugin: Json, cluster: Json, attended: bool) -> Json:
    mode = plugin.get("interactiveMode")
    spec: Json = {"interactive": attended and mode != "Never" and os.isatty(0)}
    if mode == "Always" and not spec["interactive"]:
        raise ValueError("it needs a terminal, and there is none")
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = access.as_kubeconfig()["clusters"][0]["cluster"]
        for each in cluster.get("extensions") or ():
            if each["name"] == _EXTENSION:
                spec["cluster"]["config"] = each["extension"]
    return {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}


async def _run(plugin: Json, request: Json, attended: bool) -> bytes:
    """Its stderr is ours, since that is where it prompts and explains."""
    variables = {each["name"]: str(each["value"]) for each in plugin.get("env") or ()}
    process = await asyncio.create_subprocess_exec(
        plugin["command"],
        *(plugin.get("args") or ()),
        stdin=None if request["spec"]["interactive"] else asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | variables | {"KUBERNETES_EXEC_INFO": orjson.dumps(request).decode()},
        start_new_session=not attended,  # so it has no terminal to ask on
    )
    try:
        answer, _ = await process.communicate()
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            (os.kill if attended else os.killpg)(process.pid, signal.SIGKILL)
        raise
    if process.returncode:
        raise ValueError(f"{plugin['command']} exited with status {process.returncode}")
    return answer
