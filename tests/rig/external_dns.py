"""The real external-dns, run once with its in-memory provider."""

import os
import re
import subprocess
from typing import NamedTuple

import orjson
import pytest

from gatewright.sandbox.ports import free_port
from gatewright.sandbox.services import clean_environment
from tests.rig.waiting import TIMEOUT

_CREATED = re.compile(r"CREATE: (\S+) (\d+) IN (\S+) (\S*) (.*) \[(.*)\]")


class Record(NamedTuple):
    name: str
    type: str
    set_identifier: str
    targets: tuple
    ttl: int
    provider_specific: tuple


def program():
    return os.environ.get("GATEWRIGHT_TEST_EXTERNAL_DNS") or pytest.skip(
        "needs external-dns: set GATEWRIGHT_TEST_EXTERNAL_DNS to the program"
    )


def records(cluster, sources, *flags):
    """What it would create in an empty zone `example.com`."""
    command = [
        *(program(), f"--kubeconfig={cluster.kubeconfig()}", f"--metrics-address=127.0.0.1:{free_port()}", "--once"),
        *("--provider=inmemory", "--inmemory-zone=example.com", "--registry=noop", "--policy=sync"),
        *("--log-format=json", "--gateway-listener-sets", *(f"--source={each}" for each in sources)),
        *(f"--managed-record-types={each}" for each in ("A", "AAAA", "CNAME", "SRV")),
        *flags,
    ]
    done = subprocess.run(command, env=clean_environment(), capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stderr[-2000:]
    lines = (orjson.loads(line)["msg"] for line in done.stderr.splitlines() if line.startswith("{"))
    return {_record(*found.groups()) for found in map(_CREATED.fullmatch, lines) if found}


def _record(name, ttl, type_, identifier, targets, settings):
    pairs = tuple(sorted(re.findall(r"\{(\S+) (\S*)\}", settings)))
    return Record(name, type_, identifier, tuple(sorted(targets.split(";"))), int(ttl), pairs)


def of_inventory(entries):
    """Our entries in the same form. external-dns drops the settings of providers other than the one that it runs."""

    def settings(entry):
        return tuple(sorted((p["name"], p["value"]) for p in entry.provider_specific if "/" not in p["name"]))

    return {
        Record(e.dns_name, e.record_type, e.set_identifier, tuple(sorted(e.targets)), e.record_ttl, settings(e))
        for e in entries
    }
