"""Asks the endpoints and schema services over the bus, as the console does."""

import nats.errors

from gatewright.bus import codec, subjects
from gatewright.model.messages.endpoints import EndpointPage, EndpointQuery
from gatewright.model.messages.schema_file import SchemaChunk, read_whole


async def _ask(connection, service, cluster, question, answer):
    body = codec.encode(question, source="test", cluster=cluster, cause="a test")
    try:
        reply = await connection.request(subjects.question(service, cluster), body, 30)
    except nats.errors.Error as error:
        raise ConnectionError(f"{service} does not answer for {cluster}: {error}") from error
    return codec.decode(reply.data, answer).data


def ask_endpoints(bus, cluster="kubernetes", **query):
    return bus.call(lambda connection: _ask(connection, "endpoints", cluster, EndpointQuery(**query), EndpointPage))


def ask_schema(bus, cluster="kubernetes"):
    """The first chunk, and the whole file."""
    return bus.call(lambda link: read_whole(lambda request: _ask(link, "schema", cluster, request, SchemaChunk)))
