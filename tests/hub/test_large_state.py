"""One frame may be larger than all that a client may leave unread."""

import json


async def test_a_state_larger_than_the_limit_on_unread_output_reaches_clients(gateway):
    device = await gateway.mqtt()
    await device.publish("wide", json.dumps({"\x01" * 500: [1] * 6000}))  # 21 kB, and 18 MB of state
    for _ in range(2):
        client = await gateway.web()
        call_id = await client.send_call("getTime")
        assert len((await client.greeting())["sensors"]["wide"]["metrics"]) == 6000
        assert (await client.receive())["id"] == call_id
