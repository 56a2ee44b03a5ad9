"""Takes the secrets out of the facts in such a way that every decision stays the same."""

from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from gatewright.cli.archive.plain import to_plain, with_keys
from gatewright.cli.preview.hiding import Hider
from gatewright.cli.preview.render import Rendered
from gatewright.cli.preview.situation import Situation
from gatewright.installer.decide.actions import Plan
from gatewright.installer.decide.choices import choose
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.helm.record import Record, identity, read_record
from gatewright.installer.decide.helm.target import Aim
from gatewright.model.errors import GatewrightError
from gatewright.model.objects import Json, dig, merge
from gatewright.model.release import Release
from gatewright.model.settings import Settings


def pack(situation: Situation, renders: list[Rendered], settings: Settings, hider: Hider) -> Json:
    """The content of facts.json."""
    facts, releases = situation.facts, situation.facts.releases

    def emptied(release: Release | None) -> Any:
        # The same stand-in as in the record Secret, which holds the good release's payload.
        return release and replace(release, payload=hider.data(release.payload))

    without_payloads = replace(
        releases,
        last=emptied(releases.last),
        deployed=emptied(releases.deployed),
        good=emptied(releases.good),
        failed=tuple(map(emptied, releases.failed)),
    )
    plain = hider.tree(to_plain(replace(situation, facts=replace(facts, releases=without_payloads))))
    record = _record(facts, _adapter(Facts).validate_python(with_keys(plain["facts"])), settings, hider)
    return {"situation": plain, "record": record, "renders": hider.tree(to_plain(renders))}


def unpack(packed: Json, settings: Settings) -> tuple[Situation, list[Rendered]]:
    situation: Situation = _adapter(Situation).validate_python(with_keys(packed["situation"]))
    facts, ref = situation.facts, settings.record_ref
    if packed["record"] is not None:
        secret = merge(facts.live[ref] or {}, {"data": {"record": b64encode(packed["record"].encode()).decode()}})
        situation = replace(situation, facts=replace(facts, live={**facts.live, ref: secret}))
    return situation, _adapter(list[Rendered]).validate_python(with_keys(packed["renders"]))


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _record(real: Facts, scrubbed: Facts, settings: Settings, hider: Hider) -> str | None:
    """The installer's note of the last good release and of any hold, which decisions read.

    Its digests are of values with passwords. They would match nothing in the bundle, and let a guessed password be
    tested. So each becomes the digest of the scrubbed values that it stood for, or else a stand-in.
    """
    secret = real.live.get(settings.record_ref)
    record = read_record(secret)
    stored = b64decode(dig(secret, "data", "record", default=""))
    if record == Record() and stored != record.model_dump_json().encode():
        return None  # absent or damaged, and its stand-in reads as damaged too
    counterparts = dict(zip(_digests(real, settings, record), _digests(scrubbed, settings, record), strict=True))

    def translated(digest: str) -> str:
        return digest and (counterparts.get(digest) or hider.stand_in(digest))

    hold = record.hold and record.hold.model_copy(
        update={"shape": translated(record.hold.shape), "cause": hider.text(record.hold.cause)}
    )
    text = record.model_copy(update={"good": translated(record.good), "hold": hold}).model_dump_json()
    # One that the installer would write again in its own spelling must still differ from that.
    return text if stored == record.model_dump_json().encode() else text + " "


def _digests(facts: Facts, settings: Settings, record: Record) -> list[str]:
    """All that a record's digests are ever compared with."""
    releases, shape = facts.releases, ""
    if releases.good:
        with suppress(GatewrightError):
            aim = Aim(Plan(), facts, choose(facts, settings), record)
            shape = aim.new_hold(releases.good, releases.good, "").shape
    return [shape, *(identity(each) for each in (releases.good, releases.deployed, releases.last) if each)]
