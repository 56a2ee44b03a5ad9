"""The copy of the local Installation's spec, which stands in for it once it is gone. It is one Secret."""

from base64 import b64decode, b64encode

import orjson

from gatewright.model.api.installation import InvalidSpec
from gatewright.model.names import INSTANCE_LABEL, OWN_PREFIX, ROLE_LABEL, Names
from gatewright.model.objects import Json, annotations_of, dig, generation_of, place_of, uid_of
from gatewright.model.registry.kinds import INSTALLATION

_SOURCE, _KEPT = OWN_PREFIX + "source", OWN_PREFIX + "kept"


def copy_of(installation: Json, names: Names) -> Json:
    # `suspend` is left out, because with the Installation gone nothing could end the suspension.
    given = dig(installation, "spec", default={})
    spec = {key: value for key, value in given.items() if key not in ("suspend", "inherited")}
    labels, annotations = {INSTANCE_LABEL: names.release, ROLE_LABEL: "spec"}, {_SOURCE: _edition(installation)}
    data = {"spec": b64encode(orjson.dumps(spec, option=orjson.OPT_SORT_KEYS)).decode()}
    return names.kept_spec_ref.stub(labels=labels, annotations=annotations) | {"type": "Opaque", "data": data}


def is_copy_of(secret: Json | None, installation: Json) -> bool:
    return annotations_of(secret).get(_SOURCE) == _edition(installation)


def kept_installation(secret: Json, cluster: str) -> Json:
    try:
        spec = orjson.loads(b64decode(dig(secret, "data", "spec", default="")))
    except ValueError:
        cause = f"Secret {place_of(secret)}, which has the settings of the deleted Installation, is damaged"
        raise InvalidSpec(cause, "Create the Installation again.") from None
    return INSTALLATION.ref(cluster).stub(annotations={_KEPT: "true"}) | {"spec": spec}


def is_kept(installation: Json | None) -> bool:
    return _KEPT in annotations_of(installation)


def _edition(installation: Json) -> str:
    return f"{uid_of(installation)}/{generation_of(installation)}"
