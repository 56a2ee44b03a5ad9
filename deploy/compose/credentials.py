"""Makes the Compose stack's keys, tokens and passwords, keeping those of an earlier run.

Every container can read all of them: the separate accounts are there to show missing rights early, not to protect.
"""

import base64
import json
import os
import secrets
import subprocess
from pathlib import Path

from gatewright.bus.permissions import permissions
from gatewright.model.registry.rights import RIGHTS

FOLDER = Path("/credentials")
OUT = Path("/out")


def secret(name: str) -> str:
    path = FOLDER / name
    if not path.exists():
        path.write_text(secrets.token_hex(16))
    return path.read_text()


def make_certificate() -> None:
    if (FOLDER / "apiserver.crt").exists():
        return
    key = ["-newkey", "rsa:2048", "-nodes", "-keyout", "apiserver.key", "-out", "apiserver.crt", "-days", "825"]
    names = ["-subj", "/CN=kube-apiserver", "-addext", "subjectAltName=DNS:kube-apiserver,IP:127.0.0.1"]
    subprocess.run(["openssl", "req", "-x509", *key, *names], cwd=FOLDER, check=True, capture_output=True)
    (FOLDER / "apiserver.key").chmod(0o644)


def kubeconfig(user: str, server: str) -> str:
    authority = base64.b64encode((FOLDER / "apiserver.crt").read_bytes()).decode()
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "compose",
        "clusters": [{"name": "compose", "cluster": {"server": server, "certificate-authority-data": authority}}],
        "users": [{"name": user, "user": {"token": secret(f"{user}.token")}}],
        "contexts": [{"name": "compose", "context": {"cluster": "compose", "user": user}}],
    }
    return json.dumps(config, indent=2)


def write_kubernetes_accounts() -> None:
    groups = {"admin": "system:masters"} | dict.fromkeys(RIGHTS, "gatewright")
    rows = (f"{secret(f'{user}.token')},{user},{user},{group}\n" for user, group in groups.items())
    (FOLDER / "tokens.csv").write_text("".join(rows))
    for user in groups:
        (FOLDER / f"{user}.kubeconfig").write_text(kubeconfig(user, "https://kube-apiserver:6443"))


def write_bus_accounts() -> None:
    users = []
    for service in RIGHTS:
        password = secret(f"{service}.password")
        (FOLDER / f"{service}.yaml").write_text(json.dumps({"nats_user": service, "nats_password": password}))
        publish, subscribe, replies = permissions(service)
        allowed = {"publish": {"allow": publish}, "subscribe": {"allow": subscribe}, "allow_responses": replies}
        users.append({"user": service, "password": password, "permissions": allowed})
    config = {"http_port": 8222, "jetstream": {"store_dir": "/data"}, "authorization": {"timeout": 10, "users": users}}
    (FOLDER / "nats.conf").write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in config.items()))


def hand_over_kubeconfig() -> None:
    path, owner = OUT / "kubeconfig", OUT.stat()
    path.touch(mode=0o600)
    path.write_text(kubeconfig("admin", f"https://127.0.0.1:{os.environ['API_PORT']}"))
    os.chown(path, owner.st_uid, owner.st_gid)


if __name__ == "__main__":
    make_certificate()
    write_kubernetes_accounts()
    write_bus_accounts()
    hand_over_kubeconfig()
