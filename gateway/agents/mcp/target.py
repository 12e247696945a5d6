"""Where an MCP server is, how to sign in to it, and how much of that may be shown."""

import base64
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec import Struct

from gateway.errors import BadRequest

HIDDEN = "***"
MAX_URL_CHARACTERS = 4_096
MAX_HEADERS = 32
MAX_HEADER_CHARACTERS = 8_192

# No colon or slash, so that a URL given in its place is refused, and never repeated in an error.
NAME = re.compile(r"\w[\w .-]{0,99}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OWN_HEADER = re.compile(
    r"host|connection|accept(-encoding)?|content-(length|type)|transfer-encoding|mcp-session-id", re.I
)
# A key in a path can look like anything, so only these parts of one are shown.
_USUAL_SEGMENT = re.compile(r"|mcp|sse|api|http|stream|messages|v\d\d?")
_RANDOM_LABEL = re.compile(r"(?=.*\d).{16,}|.{32,}")
_CREDENTIAL_NAME = re.compile(r"auth|key|token|secret|pass|cookie|sig", re.I)
_PLAIN_WORDS = re.compile(r".{0,7}|[A-Za-z][a-z_-]{0,18}")


class Target(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    url: str
    headers: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"<MCP server {self.name}>"

    def checked(self) -> "Target":
        """Without the spaces that come with pasting. No error repeats what it was given."""
        if not NAME.fullmatch(self.name):
            raise BadRequest("An MCP server's name has up to 100 letters, digits, spaces, dots and dashes")
        headers = {name.strip(): value.strip() for name, value in self.headers.items()}
        _check_url(self.url.strip())
        _check_headers(headers)
        return Target(name=self.name, url=self.url.strip(), headers=headers)

    @property
    def shown_url(self) -> str:
        """Enough to tell which server it is."""
        url = urlsplit(self.url)
        labels = url.netloc.rpartition("@")[2].split(".")
        host = ".".join(HIDDEN if _is_random(label) else label for label in labels)
        path = "/".join(part if _USUAL_SEGMENT.fullmatch(part) else HIDDEN for part in url.path.split("/"))
        return f"{url.scheme}://{host}{path[:200]}"


class Scrubber:
    """Takes a target's secrets out of what its server says, as servers do repeat them."""

    def __init__(self, target: Target) -> None:
        # Hiding a plain word, such as the path /weather, would garble the names of tools.
        found = {
            value
            for name, value in _private_parts(target)
            if (_CREDENTIAL_NAME.search(name) and len(value) >= 4) or not _PLAIN_WORDS.fullmatch(value)
        }
        self._secrets = sorted(filter(None, found | set(map(unquote, found))), key=len, reverse=True)

    def scrub(self, json: Any) -> Any:
        if not self._secrets:
            return json
        if isinstance(json, dict):
            return {self.scrub(key): self.scrub(value) for key, value in json.items()}
        if isinstance(json, list):
            return [self.scrub(item) for item in json]
        if isinstance(json, str):
            for secret in self._secrets:
                json = json.replace(secret, HIDDEN)
        return json


def _private_parts(target: Target) -> Iterator[tuple[str, str]]:
    """Each with a name that says what it is."""
    url = urlsplit(target.url)
    for name, value in target.headers.items():
        yield name, value
        yield name, value.rpartition(" ")[2]  # without "Bearer"
    if url.username or url.password:
        user, password = url.username or "", url.password or ""
        yield "user", user
        yield "password", password or user
        yield "password", base64.b64encode(unquote(f"{user}:{password}").encode()).decode()
    yield "query", url.query
    yield from parse_qsl(url.query)
    yield from (("path", segment) for segment in url.path.split("/"))
    yield from (("host", label) for label in (url.hostname or "").split(".") if _is_random(label))


def _is_random(label: str) -> bool:
    return not label.startswith("[") and bool(_RANDOM_LABEL.fullmatch(label.partition(":")[0]))


def _check_url(text: str) -> None:
    if len(text) > MAX_URL_CHARACTERS:
        raise BadRequest(f"An MCP server's url has at most {MAX_URL_CHARACTERS} characters")
    try:
        url = urlsplit(text)
        is_usable = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        is_usable = False
    if not is_usable or " " in text or not text.isprintable():
        raise BadRequest("An MCP server's url is written like https://example.com/mcp, or with http")


def _check_headers(headers: dict[str, str]) -> None:
    if len(headers) > MAX_HEADERS:
        raise BadRequest(f"An MCP server has at most {MAX_HEADERS} headers")
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise BadRequest("A header's name is one word, such as Authorization, with no colon")
        if _OWN_HEADER.fullmatch(name):
            raise BadRequest(f"The gateway sets the header {name} itself")
        if not (value.isascii() and value.isprintable()) or len(name + value) > MAX_HEADER_CHARACTERS:
            raise BadRequest(f"A header is one line of up to {MAX_HEADER_CHARACTERS} ASCII characters")
