"""Gatewright's own chart, rendered by Helm."""

import json

import yaml

from tests.deployment.shell import run
from tests.deployment.supplies import ROOT, program

CHART = ROOT / "helm" / "gatewright"
NAMESPACE = "gatewright-system"


def template(values, *flags, release="gatewright", namespace=NAMESPACE):
    command = [program("helm"), "template", release, CHART, "--namespace", namespace, "--kube-version=1.34.0"]
    return run(*command, "--values=-", *flags, stdin=json.dumps(values), check=False)


def render(values=None, *flags, **options):
    done = template(values or {}, *flags, **options)
    assert done.returncode == 0, done.stderr
    return [obj for obj in yaml.load_all(done.stdout, yaml.CSafeLoader) if obj]


def by_name(objects, kind):
    return {obj["metadata"]["name"]: obj for obj in objects if obj["kind"] == kind}
