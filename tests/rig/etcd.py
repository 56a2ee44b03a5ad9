"""Putting a control plane back as it was, in etcd itself: no finalizer or slow deletion can get in the way."""

import base64

import orjson

from gatewright.sandbox.loopback import fetch

_ROOT = b"/registry/"
# The API server's own bookkeeping, which it rewrites as it runs.
_VOLATILE = (
    b"/registry/configmaps/kube-system/kube-apiserver-",
    b"/registry/leases/kube-system/apiserver-",
    b"/registry/masterleases/",
    b"/registry/peerserverleases/",
    b"/registry/ranges/",
)
_OPERATIONS_PER_TRANSACTION = 100


class Etcd:
    def __init__(self, port):
        self._port = port

    def contents(self):
        return {key: entry["value"] for key, entry in self._range(keys_only=False).items()}

    def revisions(self):
        return {key: entry["mod_revision"] for key, entry in self._range(keys_only=True).items()}

    def delete(self, keys):
        self._transact([{"request_delete_range": {"key": _encode(key)}} for key in keys])

    def put(self, contents):
        self._transact([{"request_put": {"key": _encode(key), "value": value}} for key, value in contents.items()])

    def compact(self):
        """Forget all history, as the API server does every five minutes."""
        revision = self._call("range", {"key": _encode(_ROOT)})["header"]["revision"]
        self._call("compaction", {"revision": revision})

    def _range(self, keys_only):
        query = {"key": _encode(_ROOT), "range_end": _encode(b"/registry0"), "keys_only": keys_only}
        entries = {base64.b64decode(entry["key"]): entry for entry in self._call("range", query)["kvs"]}
        return {key: entry for key, entry in entries.items() if not key.startswith(_VOLATILE)}

    def _transact(self, operations):
        for start in range(0, len(operations), _OPERATIONS_PER_TRANSACTION):
            self._call("txn", {"success": operations[start : start + _OPERATIONS_PER_TRANSACTION]})

    def _call(self, method, body):
        status, answer = fetch(self._port, f"/v3/kv/{method}", orjson.dumps(body))
        assert status == 200, f"etcd refused {method}: {answer[:300]!r}"
        return orjson.loads(answer)


def _encode(key):
    return base64.b64encode(key).decode()
