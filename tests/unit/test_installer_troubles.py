"""What the installer says when it is refused something, and how the manual's remedies end that."""

import asyncio
from contextlib import contextmanager
from unittest import mock

import pytest

from gatewright.kube.errors import api_error
from gatewright.model.objects import finalizers_of, is_deleting
from gatewright.model.registry.kinds import GATEWAY_CLASS
from tests.unit.rollout_model import CLASS, LOCAL, NAMES, World
from tests.unit.test_rollout_machine import LOUDER, story


@contextmanager
def refusing(world, method, status, applies):
    """The API server answers with that status whenever `applies` holds for the request's first argument."""
    real = getattr(type(world.kube), method)

    async def answer(kube, subject, **options):
        if applies(subject):
            raise api_error(status, "not now")
        return await real(kube, subject, **options)

    with mock.patch.object(type(world.kube), method, answer):
        yield


@pytest.mark.parametrize(("status", "reason"), [(403, "ReadDenied"), (500, "ApiServerFailing")])
def test_a_read_that_keeps_failing_is_named_and_work_resumes_after_it(status, reason):
    async def fail_for_a_while(world):
        with refusing(world, "read", status, lambda path: path == NAMES.istiod_ref):
            world.cluster.patch(NAMES.istiod_ref, {"metadata": {"labels": {"edited": "yes"}}})
            await asyncio.sleep(1)
            assert world.ready.reason == "Ready"
            await world.until(lambda: world.ready.reason == reason)
            assert "not now" in world.ready.message
        await world.until(lambda: world.ready.reason == "Ready")
        assert world.applied == []

    World(gateways="a").tell(fail_for_a_while)


@story("ab")
async def test_an_approval_goes_on_without_the_shadow_of_a_gateway_that_has_no_room(world):
    with refusing(world, "create", 403, lambda obj: obj["metadata"]["name"].startswith(f"b-{CLASS}-shadow-")):
        world.ask(LOUDER)
        await world.until(lambda: world.ready.reason == "RehearsalBlocked")
        await asyncio.sleep(30)
        assert "Gateway apps/b can get no shadow" in world.ready.message and "rollout approve" in world.ready.message
        assert world.applied == []

        world.steer(accepted=world.rollout.pending)
        await world.rest()
    assert (world.ready.reason, sorted(world.replaced), world.left_behind) == ("Ready", ["a", "b"], [])


@story("a")
async def test_a_deletion_is_taken_back_by_replacing_the_objects_while_no_installer_runs(world):
    refs = (GATEWAY_CLASS.ref(CLASS), LOCAL)
    manifests = [ref.stub() | {"spec": world.cluster.objects[ref]["spec"]} for ref in refs]
    istiod = world.cluster.objects[NAMES.istiod_ref]
    for ref in refs:
        world.cluster.delete(ref)
    await asyncio.sleep(10)
    assert all(is_deleting(world.cluster.objects[ref]) for ref in refs)

    world.tasks.append(world.task)
    world.task.cancel()
    await asyncio.sleep(1)
    for ref, manifest in zip(refs, manifests, strict=True):
        world.cluster.patch(ref, {"metadata": {"finalizers": None}})
        world.cluster.put(manifest)
    world.start_installer(after=1)
    await world.rest()

    assert all(finalizers_of(obj) and not is_deleting(obj) for obj in map(world.cluster.objects.get, refs))
    assert (world.ready.reason, world.applied, world.replaced) == ("Ready", [], [])
    assert world.cluster.objects[NAMES.istiod_ref] == istiod
