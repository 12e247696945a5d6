async def connect_as(client, username, password, client_id=""):
    """Gives the CONNACK's reason."""
    return (await client.connect(client_id, username=username, password=password)).connack.reason
