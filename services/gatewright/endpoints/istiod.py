"""Works out whether our istiod has the default tag, which decides whether it writes the status of unlabelled routes."""

from collections.abc import Mapping

from gatewright.endpoints.lookup import Istiod
from gatewright.health.tags import DEFAULT_VALIDATOR, selects_ours
from gatewright.model.api.installation import InvalidSpec, spec_of
from gatewright.model.gates import Gate, is_on
from gatewright.model.istio.other_istiods import default_tag_holder
from gatewright.model.messages.snapshot import Snapshot
from gatewright.model.names import Names
from gatewright.model.objects import Json, text_at
from gatewright.model.registry.kinds import DEFAULT_TAG_SERVICE, DEFAULT_TAG_WEBHOOK, ISTIO_VALIDATOR


def our_istiod(names: Names, gates: Mapping[str, bool], installation: Json | None, snapshot: Snapshot) -> Istiod:
    """`gates` are those of the settings. The Installation's own take precedence."""
    try:
        spec = spec_of(installation)
    except InvalidSpec:  # the installer reports that
        spec = spec_of(None)
    if spec.adopted and not spec.gates.get(Gate.DEFAULT_REVISION_TAG):
        # Gatewright gives an adopted istiod no tag unless it is asked to, so only the admin's own tags count.
        tags = [*snapshot.objects(DEFAULT_TAG_SERVICE).values(), *snapshot.objects(DEFAULT_TAG_WEBHOOK).values()]
        is_default = selects_ours("", names, tags, snapshot.get(ISTIO_VALIDATOR, DEFAULT_VALIDATOR))
    else:
        gates = {**gates, **spec.gates}
        holder = default_tag_holder(lambda kind: list(snapshot.objects(kind).values()), names)
        left_to_another = holder and holder.proven and Gate.DEFAULT_REVISION_TAG not in gates
        is_default = names.has_no_revision or (is_on(Gate.DEFAULT_REVISION_TAG, gates) and not left_to_another)
    tag = snapshot.get(DEFAULT_TAG_SERVICE, names.tag_service_ref.name, names.operand_namespace)
    return Istiod(names.controller_name, names.revision, is_default, text_at(tag, "metadata", "creationTimestamp"))
