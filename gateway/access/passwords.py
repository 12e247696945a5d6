"""Checking imported passwords, which are slow to check and may be easy to guess.

A client whose allowance is spent is refused with its password unread. To let the right one through would
tell a guesser all that it wants to know, at full speed.
"""

import asyncio
import hmac
import secrets
import time
from collections.abc import Hashable
from weakref import WeakValueDictionary

from gateway.access.allowances import Allowance, LruDict
from gateway.access.password_formats import password_check
from gateway.access.tokens import Credential
from gateway.errors import Unavailable

MAX_PASSWORD_BYTES = 1024
CHECKS_AT_ONCE = 2
MAX_WAITING = 20_000
MAX_WAIT_SECONDS = 30

_BUSY = "Too many passwords are waiting to be checked: try again later"

Allowances = list[tuple[Allowance, Hashable]]


class Passwords:
    def __init__(self) -> None:
        self._secret = secrets.token_bytes(32)  # what is remembered is of no use outside this process
        self._right: LruDict[bytes] = LruDict()  # by user
        self._wrong: LruDict[None] = LruDict()
        self._logged_in_from: LruDict[None] = LruDict()  # a user's places (addresses) and clients
        self._per_place = Allowance(burst=10, seconds=60)
        self._per_user = Allowance(burst=30, seconds=15)
        self._per_source = Allowance(burst=100, seconds=1)
        self._user_locks: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()
        self._workers = asyncio.Semaphore(CHECKS_AT_ONCE)
        self._waiting = 0

    async def is_right(self, user: Credential, password: bytes, source: str, client_id: str) -> bool:
        """Raises Unavailable if the password was not looked at."""
        if len(password) > MAX_PASSWORD_BYTES:
            return False
        place, client = hash((user.key, source)), hash((user.key, source, client_id))
        allowances = self._allowances(user, source, place, client)
        _check_unspent(allowances)
        digest = hmac.digest(self._secret, user.key + password, "sha256")
        if digest in self._wrong:  # a device that repeats an old password is not guessing
            return False
        if user.key not in self._right:
            await self._check_slowly(user, password, digest, allowances)
        # No await from here on, so that each of many parallel guesses is charged before the next is read.
        _check_unspent(allowances)
        if hmac.compare_digest(self._right.get(user.key, b""), digest):
            self._logged_in_from.put(place, None)
            self._logged_in_from.put(client, None)
            return True
        self._charge(digest, allowances)
        return False

    def _allowances(self, user: Credential, source: str, place: int, client: int) -> Allowances:
        """A client that has given the right password has its own allowance, which others cannot spend."""
        for key in (client, place):
            if key in self._logged_in_from:
                return [(self._per_place, key)]
        return [(self._per_place, place), (self._per_user, user.key), (self._per_source, source)]

    async def _check_slowly(
        self, user: Credential, password: bytes, digest: bytes, allowances: Allowances
    ) -> None:
        """One at a time for each user, so that a fleet which shares a password costs one check."""
        if self._waiting >= MAX_WAITING:
            raise Unavailable(_BUSY)
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        self._waiting += 1
        try:
            async with self._user_locks.setdefault(user.key, asyncio.Lock()):
                if user.key in self._right or digest in self._wrong:
                    return
                async with self._workers:
                    _check_unspent(allowances)
                    if time.monotonic() > deadline:
                        raise Unavailable(_BUSY)
                    if await asyncio.to_thread(lambda: password_check(user.password_hash or "")(password)):
                        self._right.put(user.key, digest)
                    else:
                        self._charge(digest, allowances)
        finally:
            self._waiting -= 1

    def _charge(self, digest: bytes, allowances: Allowances) -> None:
        if digest not in self._wrong:
            self._wrong.put(digest, None)
            for allowance, key in allowances:
                allowance.spend(key)


def _check_unspent(allowances: Allowances) -> None:
    if any(allowance.is_spent(key) for allowance, key in allowances):
        raise Unavailable("Too many wrong passwords have been tried: try again in a minute")
