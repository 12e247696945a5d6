"""The gateway's refusals as typed errors."""

from gateway.errors import BadRequest, Forbidden, GatewayError, NotFound, OverLimit, Unauthorized, Unavailable

_BY_STATUS = {e.status: e for e in (BadRequest, Unauthorized, Forbidden, NotFound, OverLimit, Unavailable)}


def from_status(status: int, message: str) -> GatewayError:
    return _BY_STATUS.get(status, GatewayError)(message)


def from_state_error(message: str, reason: str | None) -> GatewayError:
    """The protocol has two, and fixes their words."""
    kind = Forbidden if message == "Connection is readonly" else BadRequest
    return kind(f"{message}: {reason}" if reason else message)


def from_handshake(status: int) -> GatewayError | None:
    """aiohttp keeps only the status of a refused upgrade. None if it is not one that a gateway gives."""
    causes = {
        400: "it serves no agent of that name, or the instance's name is not valid",
        401: "the token is not valid",
        403: "the token may not use this instance",
        404: "there is no such instance",
        413: "it has reached a limit",
        503: "it cannot serve the instance now",
    }
    if status not in causes:
        return None
    return from_status(status, f"the gateway refused the connection: {causes[status]}")


def from_close(code: int, reason: str) -> GatewayError:
    """Forbidden for the codes by which the protocol says not to come back."""
    if code == 1009:
        return OverLimit("the connection to the gateway ended: a message was too large (see packet_bytes)")
    kind = Forbidden if code == 1008 or 4000 <= code <= 4999 else Unavailable
    return kind(f"the connection to the gateway ended: {reason or 'it gave no reason'}")
