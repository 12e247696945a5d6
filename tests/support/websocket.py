"""WebSocket bytes, for tests that need what no client library sends."""

HANDSHAKE = (
    b"GET /mqtt HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: keep-alive, Upgrade\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)


def frame(opcode, payload=b"", fin=True, masked=True, mask=bytes(4)):
    if any(mask):
        payload = bytes(byte ^ mask[at % 4] for at, byte in enumerate(payload))
    size = len(payload)
    code, length = (size, 0) if size < 126 else (126, 2) if size < 2**16 else (127, 8)
    header = bytes([fin << 7 | opcode, masked << 7 | code]) + (size.to_bytes(length) if length else b"")
    return header + mask * masked + payload
