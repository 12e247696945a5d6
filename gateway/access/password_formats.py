"""The password files of Mosquitto and amqtt, with one `user:hash` a line, and their hashes.

A hash's cost is bounded, because any client can make us pay it.
"""

import hashlib
import re
from base64 import b64decode
from collections.abc import Callable, Sequence
from functools import partial
from hmac import compare_digest
from importlib import import_module
from pathlib import Path

from gateway.access.grants import Grant, Role
from gateway.errors import BadRequest

MAX_FILE_BYTES = 64 * 1024 * 1024

MAX_ROUNDS = 1_000_000
MAX_ARGON2_KIB = 256 * 1024
MAX_ARGON2_PASSES = 10
MAX_ARGON2_LANES = 16

Check = Callable[[bytes], bool]

_SALT_AND_DIGEST = r"((?:[A-Za-z0-9+/]{4}){1,32}(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?)\$([A-Za-z0-9+/]{86}==)"
_MOSQUITTO_SHA512 = re.compile(rf"\$6\${_SALT_AND_DIGEST}")
_MOSQUITTO_PBKDF2 = re.compile(rf"\$7\$([0-9]{{1,10}})\${_SALT_AND_DIGEST}")
_SHA512_CRYPT = re.compile(r"\$6\$(?:rounds=([0-9]{4,10})\$)?[./A-Za-z0-9]{1,16}\$[./A-Za-z0-9]{86}")
_ARGON2 = re.compile(
    r"\$argon2(?:id|i|d)\$(?:v=1[69]\$)?m=([0-9]{1,10}),t=([0-9]{1,10}),p=([0-9]{1,10})"
    r"\$[A-Za-z0-9+/]{11,172}\$(?:[A-Za-z0-9+/]{22}|[A-Za-z0-9+/]{43}|[A-Za-z0-9+/]{86})"
)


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


def password_check(hashed: str) -> Check:
    """A slow function that tells whether a password is right. No error quotes `hashed`: it may be one."""
    if match := _MOSQUITTO_SHA512.fullmatch(hashed):
        salt, digest = map(b64decode, match.groups())
        return lambda password: compare_digest(hashlib.sha512(password + salt).digest(), digest)
    if match := _MOSQUITTO_PBKDF2.fullmatch(hashed):
        rounds, salt, digest = _cost(match[1], MAX_ROUNDS, "rounds"), b64decode(match[2]), b64decode(match[3])
        return lambda password: compare_digest(hashlib.pbkdf2_hmac("sha512", password, salt, rounds), digest)
    if match := _ARGON2.fullmatch(hashed):
        _cost(match[1], MAX_ARGON2_KIB, "KiB of memory")
        _cost(match[2], MAX_ARGON2_PASSES, "passes")
        _cost(match[3], MAX_ARGON2_LANES, "lanes")
        return partial(_check_argon2, hashed)
    if match := _SHA512_CRYPT.fullmatch(hashed):
        _cost(match[1] or "5000", MAX_ROUNDS, "rounds")
        return _sha512_crypt_check(hashed)
    if hashed.startswith(("$6$", "$7$", "$argon2")):
        raise BadRequest("the hash is cut short or damaged")
    if hashed.startswith("$"):
        raise BadRequest("the hash is none of $6$, $7$ and $argon2")
    raise BadRequest("the password is not hashed: run `mosquitto_passwd -U` on a copy of the file")


def _cost(text: str, most: int, unit: str) -> int:
    if not 0 < int(text) <= most:
        raise BadRequest(f"the hash takes {int(text):,} {unit}, and the gateway allows 1 to {most:,}")
    return int(text)


def _check_argon2(hashed: str, password: bytes) -> bool:
    import argon2

    try:
        return argon2.PasswordHasher().verify(hashed, password)
    except argon2.exceptions.VerificationError:
        return False


def _sha512_crypt_check(hashed: str) -> Check:
    scheme = import_module("passlib.hash").sha512_crypt  # it has no type hints

    def check(password: bytes) -> bool:
        try:
            return bool(scheme.verify(password, hashed))
        except ValueError:  # such as a null byte, which this scheme cannot have hashed
            return False

    return check
