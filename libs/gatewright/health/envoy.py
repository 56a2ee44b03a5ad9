"""Asks a proxy's admin port, through the API server. It only reads, and never a key or a certificate."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

import orjson

from gatewright.health.served import ServedSet, Validity, served_set, validities
from gatewright.kube import port_forward
from gatewright.kube.client import Kube
from gatewright.kube.port_forward import ForwardFailed, Pod
from gatewright.model.objects import Json, name_of, namespace_of

T = TypeVar("T")

ADMIN_PORT = 15000
SECONDS = 10
MEBIBYTES = 32

SERVED_SET = (
    "/listeners?format=json",
    "/config_dump?resource=dynamic_route_configs",
    "/clusters?format=json",
    "/stats?format=json&filter=update_rejected",
    "/config_dump?resource=dynamic_listeners&mask=name,error_state.details,active_state.listener",
)
VALIDITIES = ("/certs",)  # this gives only the names and dates of the certificates


async def read_served_set(kube: Kube, pod: Json) -> ServedSet:
    """Raises `ForwardFailed`."""
    return await _read(kube, pod, SERVED_SET, served_set)


async def read_validities(kube: Kube, pod: Json) -> list[Validity]:
    """Raises `ForwardFailed`."""
    return await _read(kube, pod, VALIDITIES, validities)


async def _read(kube: Kube, pod: Json, targets: tuple[str, ...], parse: Callable[..., T]) -> T:
    admin, room, answers = Pod(namespace_of(pod), name_of(pod), ADMIN_PORT), MEBIBYTES * 2**20, []
    try:
        async with asyncio.timeout(SECONDS):
            for target in targets:
                body = await get_body(kube, admin, target, room)
                room -= len(body)
                answers.append(orjson.loads(body))
        return parse(*answers)
    except TimeoutError:
        raise ForwardFailed(f"pod {admin} did not answer within {SECONDS} s") from None
    except (ValueError, LookupError, TypeError, AttributeError):  # a tenant can run any program in that pod
        raise ForwardFailed(f"pod {admin} does not answer as Envoy does") from None


async def get_body(kube: Kube, admin: Pod, target: str, room: int = MEBIBYTES * 2**20) -> bytearray:
    body = bytearray()
    async with port_forward.get(kube, admin, target) as (status, chunks):
        if status != 200:
            raise ForwardFailed(f"pod {admin} answers {status} to {target}")
        async for chunk in chunks:
            body += chunk
            if len(body) > room:
                raise ForwardFailed(f"the answers of pod {admin} are over {MEBIBYTES} MiB")
    return body
