from gateway.testing import packets


async def connect_as(client, username, password, client_id=""):
    """Connect an MQTT 5 client with a user name of our choice, and give the CONNACK's reason."""
    head = packets.string("MQTT") + b"\x05\xc2\x00\x00\x00"
    await client.send(
        packets.framed(0x10, head + b"".join(map(packets.string, (client_id, username, password))))
    )
    return (await client.expect(packets.CONNACK)).reason
