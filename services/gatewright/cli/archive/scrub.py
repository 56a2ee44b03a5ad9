"""Takes the secrets out of the inputs in such a way that every decision stays the same."""

import json
from base64 import b64decode, b64encode
from dataclasses import replace

from gatewright.cli.archive.facts import FactsFile
from gatewright.cli.preview.hiding import Hider
from gatewright.cli.preview.reading import Situation
from gatewright.cli.preview.render import Rendered
from gatewright.installer.api import Inputs, Record, read_record, record_digests
from gatewright.model.objects import Json, dig, merge
from gatewright.model.privacy.private_settings import hidden_settings
from gatewright.model.settings import Settings


def pack(situation: Situation, renders: list[Rendered], settings: Settings, hider: Hider) -> Json:
    """The content of facts.json."""
    file = FactsFile.of(situation, renders)
    releases = file.releases
    for release in filter(None, (releases.last, releases.deployed, releases.good, *releases.failed)):
        release.payload = hider.data(release.payload)  # the same stand-in as in the record Secret
    plain: Json = hider.tree(file.model_dump(mode="json"))
    scrubbed = Settings.model_validate(hidden_settings(settings, hider.stand_in))
    real = record_digests(situation.inputs, settings)
    counterparts = record_digests(FactsFile.model_validate(plain).situation().inputs, scrubbed)
    digests = dict(zip(real, counterparts, strict=True))
    text = json.dumps(plain | {"record": _record(situation.inputs, settings, digests, hider)})
    # An adopted release's labels hold a digest of the image settings, which may have had a password.
    for digest in filter(None, digests):
        text = text.replace(digest, digests[digest])
    return dict(json.loads(text))


def unpack(packed: Json, settings: Settings) -> tuple[Situation, list[Rendered]]:
    file = FactsFile.model_validate(packed)
    situation = file.situation()
    ref = situation.inputs.names(settings).record_ref
    if file.record is not None:
        inputs = situation.inputs
        secret = merge(inputs.live[ref] or {}, {"data": {"record": b64encode(file.record.encode()).decode()}})
        situation = replace(situation, inputs=replace(inputs, live={**inputs.live, ref: secret}))
    return situation, file.rendered()


def _record(real: Inputs, settings: Settings, counterparts: dict[str, str], hider: Hider) -> str | None:
    """The installer's note of the last good release and of any hold, which decisions read.

    Its digests are of values with secrets. They would match nothing in the bundle, and let a guess be
    tested. So each becomes the digest of the scrubbed values that it stood for, or else a stand-in.
    """
    secret = real.live.get(real.names(settings).record_ref)
    record = read_record(secret)
    stored = b64decode(dig(secret, "data", "record", default=""))
    if record == Record() and stored != record.model_dump_json().encode():
        return None  # absent or damaged, and its stand-in reads as damaged too

    def translated(digest: str) -> str:
        return digest and (counterparts.get(digest) or hider.stand_in(digest))

    hold = record.hold and record.hold.model_copy(
        update={key: translated(getattr(record.hold, key)) for key in ("shape", "gateway_values")}
        | {"cause": hider.message(record.hold.cause)}
    )
    text = record.model_copy(update={"good": translated(record.good), "hold": hold}).model_dump_json()
    # One that the installer would write again in its own spelling must still differ from that.
    return text if stored == record.model_dump_json().encode() else text + " "
