"""A crowded cluster: many objects, none of them the controller's own."""

import base64
import random

from benchmarks.helm_mode import in_parallel, install_unmeasured
from benchmarks.stage import Stage
from benchmarks.turn import Turn
from gatewright.sandbox.api import Object
from gatewright.sandbox.crds import install_crds, stand_in

OBJECTS_OF_EACH_KIND = 2500
OBJECT_BYTES = 4096
CRDS = 300
FIELDS = 100


def fill(stage: Stage) -> None:
    stage.make_namespace("crowd")

    def create(number: int) -> None:
        text = random.Random(number).randbytes(OBJECT_BYTES // 2).hex()
        common = {"apiVersion": "v1", "metadata": {"namespace": "crowd", "name": f"crowd-{number}"}}
        stage.create({**common, "kind": "ConfigMap", "data": {"text": text}})
        stage.create({**common, "kind": "Secret", "data": {"text": base64.b64encode(text.encode()).decode()}})

    in_parallel(create, OBJECTS_OF_EACH_KIND)
    in_parallel(lambda number: stage.create(_crd(number)), CRDS - 1)
    install_crds(stage, [_crd(CRDS - 1)])  # the API server takes them in order, so this waits for all
    stage.keep_additions()


def memory(turn: Turn) -> None:
    install_unmeasured(turn)
    turn.record_memory("crowd")


def _crd(number: int) -> Object:
    crd = stand_in(f"group{number % 30}.example.com", ["v1"], f"things{number}", f"Thing{number}", True)
    fields = {f"field{n}": {"type": "string", "description": f"Field {n} of thing {number}."} for n in range(FIELDS)}
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}}
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema
    return crd
