"""Any value as an integer *code*, and a *form* that says how to read the code.

The readings of a chunk nearly always share one form, which then takes no room.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gateway.hub.history.arrays import Array, Runs, np
from gateway.hub.history.chunks.integers import digit_sql, unpack_sql
from gateway.hub.history.columns import EXACT_AS_FLOAT, Columns

_PLAIN = 0  # code / scale, which is an integer if it is whole, as JavaScript and C print numbers
_DECIMAL = 1  # code / scale, as a float
_TEXT = 2  # the code is where it starts in the chunk's `words`
_DIGITS = 3  # the same, of an integer that is too large for the scale
_BINARY = 16 + 71 * 16  # plus e: code * 2**e

_MOST_DECIMALS = 9
_MANTISSA_BITS = 53
_BITS_PAST_FLOAT32 = 29
_UNDERFLOW = -1100  # the exponent by which -1 becomes -0.0
_END_OF_WORD = b"\xff"  # never part of UTF-8

_FORM = f"(form + {digit_sql('forms')})"
_WORD = f"CAST(substr(words, code + 1, instr(substr(words, code + 1), x'{_END_OF_WORD.hex()}') - 1) AS TEXT)"
IS_TEXT_SQL = f"{_FORM} = {_TEXT}"
# Stock SQLite may have no `pow`. The row `i` of `positions` has the square root of 2**(16 * i - _BINARY).
POWER_SQL = f"""
    WITH RECURSIVE
        one (i, power) AS (SELECT {_BINARY // 16}, 1.0),
        up AS (SELECT * FROM one UNION ALL SELECT i + 1, power * 256 FROM up WHERE i < 140),
        down AS (SELECT * FROM one UNION ALL SELECT i - 1, power / 256 FROM down WHERE i)
    SELECT * FROM up UNION SELECT * FROM down
"""
VALUE_SQL = f"""(
    SELECT CASE own_form
        WHEN {_DECIMAL} THEN code * 1.0 / scale
        WHEN {_PLAIN} THEN iif(code % scale, code * 1.0 / scale, code / scale)
        WHEN {_TEXT} THEN {_WORD}
        WHEN {_DIGITS} THEN CAST({_WORD} AS INTEGER)
        ELSE (SELECT code * 1.0 * (1 << own_form % 16) * power * power FROM positions WHERE i = own_form / 16)
    END FROM (SELECT {unpack_sql("code")} AS code, {_FORM} AS own_form)
)"""


class Encoded(NamedTuple):
    codes: Array
    forms: Array
    scale: Sequence[int]  # of each chunk
    words: Sequence[bytes | None]  # the same


def encode(readings: Columns, chunks: Runs) -> Encoded:
    sent, is_int, is_text = readings.sent, readings.is_int, np.isnan(readings.sent)
    scale = 10 ** chunks.max(_decimals(sent))
    codes, fits = _scaled(sent, chunks.spread(scale))
    is_float = ~is_int & ~is_text
    # Among long floats, the odd short one is best written as they are.
    is_mostly_long = chunks.sum(is_float & ~fits) * 2 > chunks.counts
    is_binary = is_float & (~fits | chunks.spread(is_mostly_long))

    is_plain = is_int | (chunks.spread(chunks.max(is_int)) & (sent != np.rint(sent)))
    forms = np.select([is_text, is_int & ~fits, is_plain], [_TEXT, _DIGITS, _PLAIN], _DECIMAL)
    codes = np.where(fits, codes, 0).astype(np.int64)
    if is_binary.any():
        codes[is_binary], forms[is_binary] = _to_binary(sent[is_binary])

    words: list[bytes | None] = [None] * len(scale)
    is_word = (forms == _TEXT) | (forms == _DIGITS)
    for chunk in np.flatnonzero(chunks.max(is_word)).tolist():
        indexes = chunks.starts[chunk] + np.flatnonzero(is_word[chunks.starts[chunk] : chunks.ends[chunk]])
        codes[indexes], words[chunk] = _to_words(list(map(str, readings[indexes].stored_values())))
    return Encoded(codes, forms, scale.tolist(), words)


def decode(encoded: Encoded, chunks: Runs) -> tuple[Array, Array, Array]:
    """Gives `sent`, `is_int` and `word`."""
    codes, forms, scale, words = encoded
    sent, word = codes / chunks.spread(np.array(scale, float)), np.empty(len(codes), object)
    is_int = (forms == _PLAIN) & (sent == np.rint(sent))
    if (is_binary := forms > _DIGITS).any():
        sent[is_binary] = np.ldexp(codes[is_binary].astype(float), forms[is_binary] - _BINARY)
    if any(words):
        is_word = (forms == _TEXT) | (forms == _DIGITS)
        for chunk, joined in zip(chunks.slices(), words, strict=True):
            if joined:
                indexes = chunk.start + np.flatnonzero(is_word[chunk])
                word[indexes] = _from_words(codes[indexes].tolist(), joined)
        sent[is_word], is_digits = np.nan, forms == _DIGITS
        sent[is_digits] = word[is_digits] = [int(digits) for digits in word[is_digits]]
        is_int |= is_digits
    return sent, is_int, word


def _scaled(numbers: Array, scale: "Array | int") -> tuple[Array, Array]:
    """Also says which of them come back exactly."""
    with np.errstate(over="ignore"):
        codes = np.rint(numbers * scale)
    is_negative_zero = (numbers == 0) & np.signbit(numbers)
    return codes, (abs(codes) < EXACT_AS_FLOAT // 2) & (codes / scale == numbers) & ~is_negative_zero


def _decimals(numbers: Array) -> Array:
    """How many each needs, or 0 if none will do."""
    needed, left = np.zeros(len(numbers), np.int64), np.flatnonzero(numbers != np.rint(numbers))
    for decimals in range(1, _MOST_DECIMALS + 1):
        if not len(left):
            break
        _, fits = _scaled(numbers[left], 10**decimals)
        needed[left[fits]], left = decimals, left[~fits]
    return needed


def _to_binary(numbers: Array) -> tuple[Array, Array]:
    fractions, exponents = np.frexp(numbers)
    codes = np.ldexp(fractions, _MANTISSA_BITS).astype(np.int64)
    spare_bits = np.where(codes % (1 << _BITS_PAST_FLOAT32), 0, _BITS_PAST_FLOAT32)
    codes, exponents = codes >> spare_bits, exponents - _MANTISSA_BITS + spare_bits
    is_negative_zero = (numbers == 0) & np.signbit(numbers)
    return np.where(is_negative_zero, -1, codes), _BINARY + np.where(is_negative_zero, _UNDERFLOW, exponents)


def _to_words(texts: list[str]) -> tuple[list[int], bytes]:
    starts, joined = {}, bytearray()
    for text in dict.fromkeys(texts):
        starts[text] = len(joined)
        joined += text.encode() + _END_OF_WORD
    return [starts[text] for text in texts], bytes(joined)


def _from_words(starts: list[int], joined: bytes) -> list[str]:
    texts = {start: joined[start : joined.index(_END_OF_WORD, start)].decode() for start in set(starts)}
    return [texts[start] for start in starts]
