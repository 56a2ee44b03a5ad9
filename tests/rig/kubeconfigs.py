"""One kubeconfig, put to kubectl and to our client."""

import asyncio
import time
from base64 import urlsafe_b64encode
from datetime import UTC, datetime, timedelta
from functools import partial

import orjson

from gatewright.kube.client import Kube
from gatewright.kube.kubeconfig import local_access
from gatewright.sandbox import tools

VERSION = "client.authentication.k8s.io/v1"
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}


def write_kubeconfig(path, control_plane, *, user=None, cluster=None):
    """The admin's, with another user or more fields for the cluster."""
    config = orjson.loads(control_plane.kubeconfig().read_bytes())
    config["clusters"][0]["cluster"] |= cluster or {}
    config["users"][0]["user"] = config["users"][0]["user"] if user is None else user
    path.write_bytes(orjson.dumps(config))
    return path


def client(kubeconfig):
    return Kube(partial(local_access, kubeconfig=str(kubeconfig)), "test")


async def kubectl(kubeconfig, *arguments, stdin=b""):
    """In this process's environment, as our client is."""
    flags = [f"--kubeconfig={kubeconfig}", f"--cache-dir={kubeconfig.parent / 'cache'}"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(tools.ensure(["kubectl"])["kubectl"], *flags, *arguments, **pipes)
    output, errors = await process.communicate(stdin)
    assert process.returncode == 0, errors.decode()
    return orjson.loads(output)


async def kubectls_user(kubeconfig):
    review = await kubectl(kubeconfig, "create", f"--raw={REVIEWS}", "-f-", stdin=orjson.dumps(REVIEW))
    return review["status"]["userInfo"]


async def our_user(kubeconfig):
    async with client(kubeconfig) as kube:
        return (await kube.send("POST", REVIEWS, REVIEW))["status"]["userInfo"]


def plugin(folder, status, first="", **more):
    """A script beside the kubeconfig. It appends what it is asked to the file `asked`."""
    answer = orjson.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status})
    (folder / "answer").write_bytes(answer)
    script = f'#!/bin/sh\ncd "$HERE"\nprintf "%s\\n" "$KUBERNETES_EXEC_INFO" >>asked\n{first}\ncat answer\n'
    (folder / "login").write_text(script)
    (folder / "login").chmod(0o700)
    env = [{"name": "HERE", "value": str(folder)}]
    return {"exec": {"apiVersion": VERSION, "command": "./login", "env": env, "interactiveMode": "Never", **more}}


def asked(folder):
    return [orjson.loads(line) for line in (folder / "asked").read_bytes().splitlines() if line]


def after(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).strftime("%FT%TZ")


def id_token(seconds, subject="a"):
    claims = orjson.dumps({"sub": subject, "exp": int(time.time() + seconds)})
    return ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in (b"{}", claims, b"signature"))
