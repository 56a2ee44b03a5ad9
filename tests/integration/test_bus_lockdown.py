"""A real NATS server with the configuration and certificate that the chart makes."""

import asyncio
import contextlib
import json
import secrets
import shutil
import ssl

import nats
import pytest

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError
from gatewright.bus.link import Link
from gatewright.bus.permissions import SERVICES
from gatewright.cli.hooks.certificate import make_certificate
from gatewright.model.settings import Settings
from gatewright.model.tasks import first_of
from gatewright.sandbox import tools
from gatewright.sandbox.nats_server import NatsServer
from gatewright.sandbox.processes import Process
from tests.deployment.chart import by_name, render

CHANGE = subjects.change("gateways", "kubernetes", "gatewayclass", "", "openshift-default")
LEASE = subjects.lease_key("installer", "kubernetes")
REPORT = subjects.report("kubernetes")
STREAM_OF = {CHANGE: subjects.STATE, LEASE: subjects.LEASES, REPORT: subjects.REPORTS}
OWNER_OF = {CHANGE: "watcher-gateways", LEASE: "installer", REPORT: "installer"}


class LockedBus:
    def __init__(self, folder):
        objects = render()
        self.passwords = {user: secrets.token_hex(20) for user in SERVICES}
        for name, data in make_certificate(["gatewright-nats.gatewright-system.svc", "localhost"]).items():
            (folder / name).write_bytes(data)
        self.authority = folder / "ca.crt"
        config = by_name(objects, "ConfigMap")["gatewright-nats"]["data"]["nats.conf"]
        config = config.replace("/etc/nats/tls", str(folder)).replace('store_dir: "/data"', "")
        (folder / "nats.conf").write_text(config)
        env = {f"PASSWORD_{user.upper().replace('-', '_')}": f"'{text}'" for user, text in self.passwords.items()}

        def launch(program, arguments, folder):
            command = [str(tools.ensure([program])[program]), *arguments]
            return Process(command, folder / "nats.log", env | {"POD_NAME": "nats-0"})

        self.server = NatsServer(folder, ["--config", str(folder / "nats.conf")], launch)

    def bus(self, user):
        url, password = f"tls://localhost:{self.server.port}", self.passwords[user]
        settings = Settings(nats_url=url, nats_user=user, nats_password=password, nats_ca_file=self.authority)
        return Bus(settings, user, owns_streams=user == "installer")

    @contextlib.asynccontextmanager
    async def login(self, user, password=None):
        """A connection. What the server refuses it collects in `refusals`."""
        refusals = []

        async def refused(error):
            refusals.append(str(error).lower())

        client = nats.NATS()
        try:
            await client.connect(
                self.server.url,
                user=user,
                password=password or self.passwords.get(user),
                tls=ssl.create_default_context(cafile=self.authority),
                tls_hostname="gatewright-nats.gatewright-system.svc",
                inbox_prefix=subjects.inbox_prefix(user or ""),
                allow_reconnect=False,
                connect_timeout=30,
                error_cb=refused,
            )
            client.refusals = refusals
            yield client
        finally:
            await client.close()


async def call(client, subject, body=b""):
    return json.loads((await client.request(subject, body, timeout=30)).data)


async def settle(client):
    """Returns once the server has dealt with all that the client sent."""
    return await call(client, f"$JS.API.STREAM.INFO.{subjects.STATE}")


async def last_sequences(client):
    infos = {stream: await call(client, f"$JS.API.STREAM.INFO.{stream}") for stream in STREAM_OF.values()}
    return {stream: info["state"]["last_seq"] for stream, info in infos.items()}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    bus = LockedBus(tmp_path_factory.mktemp("nats"))

    async def make_streams():
        async with bus.login("installer") as installer:
            for config in subjects.streams(Settings()):
                await installer.jetstream(timeout=30).add_stream(**config)

    bus.server.start()
    asyncio.run(make_streams())
    yield bus
    bus.server.stop()


@pytest.mark.parametrize(("user", "password"), [(None, None), ("installer", "a guess"), ("all", None), ("route", None)])
async def test_only_a_deployed_service_with_its_password_gets_in(locked, user, password):
    with pytest.raises(nats.errors.Error, match="Authorization Violation"):
        async with locked.login(user, password):
            pass


async def test_a_client_that_does_not_start_tls_is_dropped(locked):
    reader, writer = await asyncio.open_connection("127.0.0.1", locked.server.port)
    assert b'"tls_required":true' in await reader.readline()
    login = json.dumps({"user": "installer", "pass": locked.passwords["installer"]})
    writer.write(f"CONNECT {login}\r\nPING\r\n".encode())
    with contextlib.suppress(ConnectionError):
        assert b"PONG" not in await reader.read()
    writer.close()


@pytest.mark.parametrize("scheme", ["tls:", "nats:"])
async def test_a_service_set_to_use_tls_refuses_a_server_without_it(locked, bus, scheme):
    link = Link()
    try:
        with pytest.raises(BusError, match="secure connection not available"):
            await link.connect(bus.url.replace("nats:", scheme), Settings(nats_ca_file=locked.authority), "test")
    finally:
        await link.close()


@pytest.mark.parametrize("subject", STREAM_OF, ids=["change event", "installer's lease", "report"])
async def test_only_its_owner_can_write(locked, subject):
    async with locked.login(OWNER_OF[subject]) as owner:
        assert (await call(owner, subject, b"{}"))["stream"] == STREAM_OF[subject]
        before = await last_sequences(owner)
        for user in set(SERVICES) - {OWNER_OF[subject]}:
            async with locked.login(user) as client:
                await client.publish(subject, b"{}")
                await settle(client)
                assert any("permissions violation for publish" in text for text in client.refusals), user
        assert await last_sequences(owner) == before


@pytest.mark.parametrize("verb", ["CREATE", "UPDATE", "DELETE", "PURGE", "MSG.DELETE", "RESTORE"])
async def test_other_services_cannot_change_the_streams(locked, verb):
    for user in set(SERVICES) - {"installer"}:
        async with locked.login(user) as client:
            await client.publish(f"$JS.API.STREAM.{verb}.{subjects.LEASES}", b"{}", reply=client.new_inbox())
            await settle(client)
            assert any("permissions violation for publish" in text for text in client.refusals), user


@pytest.mark.parametrize("subject", [">", f"{subjects.inbox_prefix('installer')}.>", subjects.leases("installer")])
async def test_the_status_service_cannot_listen_in_on_the_installer(locked, subject):
    async with locked.login("status") as client:
        await client.subscribe(subject)
        await settle(client)
        assert any("permissions violation for subscription" in text for text in client.refusals)


async def test_the_clients_own_watch_on_keys_needs_the_right_to_read_them_all(locked):
    """It names no filter in the request's subject, which is all that permissions see."""
    async with locked.login("status") as client:
        bucket = await client.jetstream(timeout=2).key_value(subjects.LEASE_BUCKET)
        with pytest.raises(TimeoutError):
            await bucket.watch("status.>")
        assert any(text.endswith(f'.consumer.create.{subjects.LEASES}"'.lower()) for text in client.refusals)


async def test_a_watcher_may_ask_for_a_purge_of_its_own_group_only(locked):
    async with locked.login("watcher-routes") as client:
        for subject in (subjects.purge("routes"), subjects.purge("gateways"), f"$JS.API.STREAM.PURGE.{subjects.STATE}"):
            await client.publish(subject, b"{}")
        await settle(client)
        refused = [text.split('"')[1] for text in client.refusals]
        assert refused == [subjects.purge("gateways"), f"$JS.API.STREAM.PURGE.{subjects.STATE}".lower()]


async def make_consumer(client, allowed, reads, deliver_to, stream=subjects.LEASES):
    name = secrets.token_hex(4)
    config = {"name": name, "deliver_subject": deliver_to, "filter_subject": reads, "ack_policy": "none"}
    body = json.dumps({"stream_name": stream, "config": config}).encode()
    return await call(client, f"$JS.API.CONSUMER.CREATE.{stream}.{name}.{allowed}", body)


async def test_a_consumer_reads_only_what_its_user_may_read(locked):
    own = subjects.leases("status")
    async with locked.login("status") as client:
        assert "error" not in await make_consumer(client, own, own, client.new_inbox())
        assert "error" in await make_consumer(client, own, subjects.leases("installer"), client.new_inbox())


@pytest.mark.parametrize("subject", [CHANGE, LEASE], ids=["change event", "installer's lease"])
async def test_a_consumer_cannot_deliver_a_services_own_message_onto_anothers_subject(locked, subject):
    own = subjects.leases("console")
    async with locked.login("console") as client:
        await call(client, subjects.member_key("console", "x"), b"forged")
        before = await last_sequences(client)
        await make_consumer(client, own, own, subject)
        await asyncio.sleep(0.5)
        assert await last_sequences(client) == before


@pytest.mark.parametrize("subject", STREAM_OF, ids=["change event", "installer's lease", "report"])
async def test_no_reply_subject_gets_a_servers_answer_into_a_stream(locked, subject):
    own = subjects.member_key("console", "x")
    async with locked.login("console") as console:
        before = await last_sequences(console)
        await console.publish(f"$JS.API.STREAM.INFO.{subjects.STATE}", b"", reply=subject)
        await console.publish(own, b"{}", reply=subject)
        await asyncio.sleep(0.5)
        assert await last_sequences(console) == before | {subjects.LEASES: before[subjects.LEASES] + 1}


async def test_the_services_store_read_and_purge_across_the_accounts(locked):
    installer, large = locked.bus("installer"), [f"{CHANGE}-{number}" for number in range(20)]

    async def meanwhile():
        await installer.next_link()
        for subject in (REPORT, subjects.history("kubernetes"), LEASE):
            assert await installer.store_encoded(subject, b"{}")
        async with locked.bus("watcher-gateways").once(with_streams=True) as watcher:
            sequences = [await watcher.store_encoded(subject, bytes(500_000)) for subject in large]  # for flow control
            read = []
            await installer.replay(subjects.STATE, subjects.state("gateways"), read.append)
            assert [(each.subject, each.sequence) for each in read[-20:]] == list(zip(large, sequences, strict=True))
            await watcher.purge(subjects.state("gateways"), sequences[-1])
            assert await watcher.stored_subjects(subjects.STATE, subjects.state("gateways")) == large[-1:]

    await first_of(installer.run(), meanwhile())


async def test_a_volume_that_was_written_without_accounts_opens_where_the_chart_mounts_it(tmp_path):
    released = NatsServer(tmp_path / "released")
    released.start()
    try:
        async with Bus(Settings(nats_url=released.url), "installer").once(with_streams=True) as bus:
            await bus.store_encoded(subjects.history("kubernetes"), b"from before")
    finally:
        released.stop()

    locked, read = LockedBus(tmp_path), []
    [container] = by_name(render(), "StatefulSet")["gatewright-nats"]["spec"]["template"]["spec"]["containers"]
    [mount] = [each for each in container["volumeMounts"] if each["mountPath"].endswith("/STREAMS")]
    shutil.copytree(released.store / mount["subPath"], locked.server.store / mount["mountPath"].removeprefix("/data/"))
    locked.server.start()
    try:
        async with locked.bus("installer").once(with_streams=True) as bus:
            await bus.replay(subjects.HISTORY, subjects.history(), read.append)
    finally:
        locked.server.stop()
    assert [each.body for each in read] == [b"from before"]
