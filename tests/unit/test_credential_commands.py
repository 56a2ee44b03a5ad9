"""A hosted kubeconfig runs what the settings list, for the servers that they list, and nothing else."""

import asyncio
import json
import re
import time
from pathlib import Path

import pytest

from gatewright.kube import exec_plugin
from gatewright.kube.errors import AccessError
from gatewright.kube.kubeconfig import access_from_secret, access_with_commands
from gatewright.model.settings import Settings
from gatewright.runtime.config import SettingsError, load_settings
from tests.rig import wait_for
from tests.rig.kubeconfigs import VERSION, asked, plugin
from tests.unit.test_kubeconfig import kubeconfig, secret

SETTING = """
- command: BIN/aws
  args: --region * eks get-token --cluster-name * --output json
  env: {AWS_PROFILE: "fleet-*"}
  servers: ["https://*.eks.amazonaws.com"]
- command: BIN/aws
  args: --region * eks get-token --cluster-name * --output json --role arn:aws:iam::111122223333:role/*
  servers: ["https://*.eks.amazonaws.com"]
- command: BIN/gke-gcloud-auth-plugin
  servers: ["https://192.0.2.10"]
- command: BIN/kubelogin
  args: get-token --login workloadidentity --server-id 6dae42f8-4368-4678-94ff-3960e28e3630
  servers: ["https://*.azmk8s.io:443"]
"""
AWS = "--region eu-west-1 eks get-token --cluster-name edge_1 --output json"
EKS = {"command": "aws", "args": AWS, "server": "https://0A1B.gr7.eu-west-1.eks.amazonaws.com"}
GKE = {"command": "gke-gcloud-auth-plugin", "server": "https://192.0.2.10", "provideClusterInfo": True}
AKS = {
    "command": "kubelogin",
    "args": "get-token --login workloadidentity --server-id 6dae42f8-4368-4678-94ff-3960e28e3630",
    "server": "https://edge-a1b2.hcp.westeurope.azmk8s.io:443",
    "interactiveMode": "IfAvailable",
}


def naming(server, args="", env=None, cluster=None, **more):
    variables = [{"name": name, "value": value} for name, value in env.items()] if env else None
    command = {"apiVersion": VERSION, "args": args.split(" ") if args else None, "env": variables} | more
    return secret(kubeconfig=kubeconfig({"exec": command}, server=server, **(cluster or {})))


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Each is a script that notes its name, arguments and profile in the file `ran`. No server is contacted."""
    monkeypatch.setenv("HERE", str(tmp_path))
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    plugin(tmp_path, {"token": "minted"}, 'echo "$0" "$@" $AWS_PROFILE >>ran; [ ! -e more ] || . ./more')
    for name in ("aws", "gke-gcloud-auth-plugin", "kubelogin"):
        (tmp_path / name).symlink_to("login")
    return Settings(credential_commands=SETTING.replace("BIN", str(tmp_path))).credential_commands


@pytest.mark.parametrize(
    "written",
    [
        EKS,
        EKS | {"env": {"AWS_PROFILE": "fleet-prod"}},
        EKS | {"args": f"{AWS} --role arn:aws:iam::111122223333:role/gatewright"},
        EKS | {"command": "/somewhere/else/aws"},
        GKE,
        AKS,
    ],
)
async def test_what_the_clouds_write_runs_the_settings_program(commands, tmp_path, written):
    assert (await access_with_commands(naming(**written), commands)).token == "minted"
    program = str(tmp_path / Path(written["command"]).name)
    expected = [program, *written.get("args", "").split(), *written.get("env", {}).values()]
    assert (tmp_path / "ran").read_text().split() == expected
    with pytest.raises(AccessError, match="do not allow"):
        access_from_secret(naming(**written))


@pytest.mark.parametrize(
    "change",
    [
        {"command": "login"},
        {"args": ""},
        {"args": f"{AWS} --debug"},
        {"args": AWS.replace("json", "jsonl")},
        *({"args": AWS.replace("edge_1", value)} for value in ("--debug", "file://token", "a;b", "$HOME", "a\n", "")),
        {"args": f"{AWS} --role arn:aws:iam::999999999999:role/gatewright"},
        {"env": {"PATH": "here"}},
        {"env": {"AWS_PROFILE": "admin"}},
        {"server": "https://192.0.2.10"},
        *({"server": f"https://other.test{mark}.eks.amazonaws.com"} for mark in "/#?"),
        {"server": "https://a.eks.amazonaws.com.other.test"},
        {"server": "https://a.eks-amazonaws.com"},
        {"server": "https://a.eks.amazonaws.com:8443"},
        {"server": "http://a.eks.amazonaws.com"},
        {"cluster": {"proxy-url": "http://other.test"}},
        {"cluster": {"insecure-skip-tls-verify": True}},
        {"cluster": {"tls-server-name": "other.test"}},
        {"interactiveMode": "Always"},
    ],
    ids=str,
)
async def test_anything_else_is_refused_before_it_runs(commands, tmp_path, change):
    with pytest.raises(AccessError, match=r"credential command|needs a terminal"):
        await access_with_commands(naming(**EKS | change), commands)
    assert not (tmp_path / "ran").exists()


async def test_the_refusal_gives_an_entry_that_works_and_no_secret(commands, tmp_path):
    args = "get-token --login spn --client-secret hunter --password=hunter2 -phunter --role arn:aws:iam::1:role/a"
    given = naming(**AKS | {"args": args, "env": {"CLIENT_SECRET": "hunter2"}})
    with pytest.raises(AccessError) as refusal:
        await access_with_commands(given, commands)
    assert "hunter" not in str(refusal.value)
    entry = re.search("add (.*) to credential_commands", refusal.value.remedy)[1].replace("/PATH/TO", str(tmp_path))
    assert json.loads(entry)["args"][:4] == ["get-token", "--login", "*", "--client-secret"]
    assert (await access_with_commands(given, Settings(credential_commands=f"[{entry}]").credential_commands)).token


async def test_it_gets_no_terminal_and_none_of_the_secrets_extensions(commands, tmp_path, monkeypatch):
    monkeypatch.setattr("os.isatty", lambda _: True)
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "other"}}]
    await access_with_commands(naming(**GKE, cluster={"extensions": extensions}), commands)
    spec = asked(tmp_path)[0]["spec"]
    assert (spec["interactive"], spec["cluster"]["server"], "config" in spec["cluster"]) == (
        False,
        GKE["server"],
        False,
    )


async def test_one_that_hangs_is_ended_with_its_children(commands, tmp_path, monkeypatch):
    (tmp_path / "more").write_text("mkfifo held; sleep 100 >held & cat held")
    monkeypatch.setattr(exec_plugin, "_UNATTENDED_SECONDS", 1)
    with pytest.raises(AccessError, match="did not end within 1 s"):
        await access_with_commands(naming(**GKE), commands)
    wait_for(lambda: not any(_holds(each, tmp_path / "held") for each in Path("/proc").glob("[0-9]*/fd/1")))


def _holds(descriptor, path):
    try:
        return descriptor.readlink() == path
    except OSError:
        return False


async def test_a_cancellation_holds_whenever_it_comes(commands):
    async def work():
        await access_with_commands(naming(**GKE), commands)
        await asyncio.sleep(5)

    for turns in range(1, 25):
        task = asyncio.create_task(work())
        for _ in range(turns):
            time.sleep(0.002)  # the command gets on while the loop does not
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()


async def test_only_a_few_run_at_once(commands, tmp_path):
    (tmp_path / "more").write_text("touch on.$$; ls on.* | wc -l >>counts; sleep 0.1; rm on.$$")
    await asyncio.gather(*(access_with_commands(naming(**GKE), commands) for _ in range(9)))
    assert max(map(int, (tmp_path / "counts").read_text().split())) <= 3


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("command: aws, servers: ['https://a.test']", "0.command: must be an absolute path"),
        ("command: /bin/aws", "0.servers: Field required"),
        *(
            (f"command: /bin/aws, servers: ['{server}']", "0.servers.0: must read https://HOST")
            for server in ("*", "https://*", "https://*.com", "https://10.0.0.*", "https://*a.b.test", "http://a.test")
        ),
    ],
)
def test_a_setting_that_leaves_the_program_or_the_server_open_is_refused(entry, words):
    with pytest.raises(SettingsError, match=words):
        load_settings({"credential_commands": f"[{{{entry}}}]"})
