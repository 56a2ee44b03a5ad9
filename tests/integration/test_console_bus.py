"""The console's views on a bus that is never quiet."""

import asyncio

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.console.state import SHOWN
from gatewright.console.views import Views
from gatewright.model.messages.reports import Member
from gatewright.model.registry.kind import GROUPS
from gatewright.model.settings import Settings
from gatewright.model.tasks import stop
from gatewright.runtime.mirror import Mirror


async def test_the_console_catches_up_while_lease_records_keep_replacing_each_other(bus):
    """NATS then miscounts what is pending, for a few readers in a hundred."""
    settings = Settings(nats_url=bus.url)
    client = Bus(settings, "test", owns_streams=True)
    tasks = [asyncio.create_task(client.run())]
    await client.next_link()

    async def renew(identity):
        member = Member(service="installer", identity=identity, term=60)
        while True:
            await client.store(subjects.member_key("installer", identity), "", member, "lease")
            await asyncio.sleep(0.02)

    tasks += [asyncio.create_task(renew(str(number))) for number in range(10)]
    try:
        for _ in range(40):
            mirror = Mirror(client, SHOWN, settings.cluster_name, lambda *_: None, GROUPS)
            views = Views(client, mirror, settings)
            tasks += [asyncio.create_task(each) for each in (mirror.run(), views.state.run())]
            fleet = await views.fleet()
            await stop(tasks[-2:])
        assert [service.name for service in fleet.services if service.replicas] == ["installer"]
    finally:
        await stop(tasks)
