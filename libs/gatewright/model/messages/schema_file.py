"""Messages about a cluster's API schema file: a request for a part of it, the answer, and news of a change."""

import base64
import hashlib
from collections.abc import Awaitable, Callable

from pydantic import BaseModel, Field

# Base64 adds a third, which leaves room for headers under the bus's 1 MiB.
CHUNK_BYTES = 512 * 1024
_ATTEMPTS = 5


def etag_of(sha256: "hashlib._Hash") -> str:
    """The strong HTTP entity tag, with its quotes, of the bytes that went into the hash."""
    return f'"{sha256.hexdigest()[:32]}"'


class SchemaRequest(BaseModel, frozen=True, defer_build=True):
    offset: int = Field(0, ge=0, lt=2**63)
    length: int = Field(CHUNK_BYTES, ge=0, le=CHUNK_BYTES, description="0 asks for the ETag and size alone.")


class SchemaChunk(BaseModel, frozen=True, defer_build=True):
    cluster: str
    etag: str = Field(description="Empty until the file has been built once.")
    size: int = 0
    data: str = Field("", description="The bytes asked for, in base64.")
    definitions: int = 0
    stale_groups: list[str] = Field([], description="Group versions that the file lacks, or has in an older state.")
    error: str = Field("", description="Why the last rebuild failed, if it did.")

    def content(self) -> bytes:
        return base64.b64decode(self.data)


class SchemaChanged(BaseModel, frozen=True, defer_build=True):
    """Announced after each write of the file."""

    cluster: str
    etag: str
    size: int
    definitions: int
    changed_groups: list[str]
    stale_groups: list[str] = []


class SchemaKeepsChanging(Exception):
    """The file was replaced during every attempt to read it."""


async def read_whole(ask: Callable[[SchemaRequest], Awaitable[SchemaChunk]]) -> tuple[SchemaChunk, bytes]:
    """Join the chunks of one version of the file, starting again if it is replaced midway."""
    for _ in range(_ATTEMPTS):
        first = await ask(SchemaRequest())
        content = bytearray(first.content())
        while len(content) < first.size:
            chunk = await ask(SchemaRequest(offset=len(content)))
            if chunk.etag != first.etag or not chunk.data:
                break
            content += chunk.content()
        else:
            return first, bytes(content)
    raise SchemaKeepsChanging(f"the schema file changed {_ATTEMPTS} times while it was being read")
