"""WebSocket bytes, for tests that need what no client library sends."""

HANDSHAKE = (
    b"GET /mqtt HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: keep-alive, Upgrade\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)


def frame(opcode, payload=b"", fin=True, masked=True):
    """With a mask of zeros, which leaves the payload as it is."""
    size = len(payload)
    code, length = (size, 0) if size < 126 else (126, 2) if size < 2**16 else (127, 8)
    header = bytes([fin << 7 | opcode, masked << 7 | code]) + (size.to_bytes(length) if length else b"")
    return header + bytes(4 * masked) + payload
