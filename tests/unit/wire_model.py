"""A watcher and the bus as pure data: the real ledger's messages, to be delivered in any order or not at all."""

import itertools

from gatewright.model.messages.events import Change, KindStatus, Marker
from gatewright.model.objects import digest
from gatewright.watcher.feed import Ledger


class Publisher:
    """Follows `look(kind) -> {key: object}`. Each message is (group, Change or Marker)."""

    def __init__(self, kinds, look):
        self.kinds, self._look = kinds, look
        self.outbox = []
        self.stream = {}  # the last message of each subject, in order of arrival
        self._names = (f"n{number}" for number in itertools.count())
        self._numbers = itertools.count(1)
        self.restart()

    def restart(self):
        self._name, self.ledgers = next(self._names), {}
        self.relist(*self.kinds)

    def relist(self, *kinds):
        for kind in kinds:
            before, self.ledgers[kind.key] = self.ledgers.get(kind.key, Ledger()), Ledger(epoch=next(self._names))
            self._publish_changes(kind)
            for key in sorted(before.entries.keys() - self._look(kind).keys()):
                self._publish(kind, key, None)
        self.beat(*{kind.watcher: None for kind in kinds})

    def watch(self):
        for kind in self.kinds:
            self._publish_changes(kind)

    def beat(self, *groups):
        for group in groups or dict.fromkeys(kind.watcher for kind in self.kinds):
            ledgers = {kind.key: self.ledgers[kind.key] for kind in self.kinds if kind.watcher == group}
            kinds = {key: KindStatus(state="synced", **ledger.position()) for key, ledger in ledgers.items()}
            self._send(group, group, Marker(publisher=self._name, number=next(self._numbers), interval=5, kinds=kinds))

    def answer(self, mismatches):
        """A request to publish again counts only for the present epoch."""
        if doubted := [kind for kind in self.kinds if mismatches.get(kind.key) == self.ledgers[kind.key].epoch]:
            self.relist(*doubted)

    def flush(self, snapshot):
        messages, self.outbox = self.outbox, []
        return [delta for message in messages for delta in deliver(snapshot, message)]

    def heal(self, snapshot):
        """What happens by itself once nothing is lost any more: a heartbeat, and one request to publish again."""
        self.watch()
        self.beat()
        deltas = self.flush(snapshot)
        self.answer(snapshot.mismatches())
        return deltas + self.flush(snapshot)

    def _publish_changes(self, kind):
        now, entries = self._look(kind), self.ledgers[kind.key].entries
        for key in sorted(entries.keys() - now.keys()):
            self._publish(kind, key, None)
        for key, obj in now.items():
            if key not in entries or entries[key][1] != digest(obj):
                self._publish(kind, key, obj)

    def _publish(self, kind, key, obj):
        ledger = self.ledgers[kind.key]
        ledger.record(key, obj and digest(obj))
        change = Change(kind=kind.key, namespace=key[0], name=key[1], object=obj, **ledger.position())
        self._send(kind.watcher, (kind.key, key), change)

    def _send(self, group, subject, message):
        self.outbox.append((group, message))
        self.stream.pop(subject, None)
        self.stream[subject] = (group, message)


def deliver(snapshot, message):
    group, body = message
    return snapshot.mark(group, body, heard_at=0) if isinstance(body, Marker) else snapshot.apply(body)
