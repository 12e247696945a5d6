"""A password file of Mosquitto or amqtt: one `user:hash` a line."""

from collections.abc import Sequence
from pathlib import Path

from gateway.access.grants import Grant, Role
from gateway.access.password_hashes import password_check
from gateway.errors import BadRequest

MAX_FILE_BYTES = 64 * 1024 * 1024


def read_password_file(path: Path, role: Role, hub: str | None, topics: Sequence[str]) -> dict[Grant, str]:
    """Each user's rights and hash. `%u` in a topic stands for the user's name."""
    Grant.checked("user", role, hub, topics)  # a mistake in these is no fault of line 1
    users: dict[Grant, str] = {}
    line_of: dict[str, int] = {}
    for number, line in enumerate(map(str.strip, _read_text(path).splitlines()), start=1):
        if not line or line.startswith("#"):
            continue
        name, colon, hashed = (part.strip() for part in line.partition(":"))
        try:
            if not (colon and hashed):
                raise BadRequest("expected user:hash")
            password_check(hashed)
            if line_of.setdefault(name, number) != number:
                raise BadRequest(f"{name!r} is on line {line_of[name]} too")
            users[Grant.checked(name, role, hub, [_for_user(topic, name) for topic in topics])] = hashed
        except BadRequest as error:
            raise BadRequest(f"{path}, line {number}: {error}. Nothing was imported") from None
    if not users:
        raise BadRequest(f"{path} holds no users")
    return users


def _for_user(topic: str, name: str) -> str:
    if "%u" in topic and any(character in name for character in "+#/"):
        raise BadRequest(f"{name!r} cannot stand for %u: with + # or / it would reach other users' topics")
    return topic.replace("%u", name)


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise BadRequest(f"{path} has over {MAX_FILE_BYTES:,} bytes: it is no password file")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise BadRequest(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadRequest(f"{path} is not UTF-8 text: save it again as UTF-8") from None
