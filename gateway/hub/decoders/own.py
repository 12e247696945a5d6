"""A user's decoder, held to the promises that the built-in ones keep.

A fault in it makes the message unreadable, where its author will see it. The message is still delivered.
"""

from functools import partial

import msgspec

from gateway.errors import ANY_FAILURE
from gateway.hub.decoders.interface import Context, Decoder, Reader, Topic
from gateway.hub.decoders.results import Availability, Fact, Result, Sample, Skipped, Unreadable


class OwnDecoder:
    def __init__(self, decoder: Decoder) -> None:
        self._name = type(decoder).__name__
        if isinstance(decoder, type) or not hasattr(decoder, "reader_for"):
            raise TypeError(f"decoders holds {decoder!r}, which is not an object with a reader_for method")
        self._decoder = decoder

    def reader_for(self, topic: Topic) -> Reader | None:
        try:
            reader = self._decoder.reader_for(topic)
        except ANY_FAILURE as error:
            raise self._failure(error) from error
        return None if reader is None else partial(self._read, reader)

    def _read(self, reader: Reader, payload: bytes, context: Context) -> list[Result] | None:
        try:
            if (results := reader(payload, context)) is None:
                return None
            checked = [_checked(result) for result in results]
            msgspec.json.encode(checked)  # finds broken text, and facts that are not JSON
        except Unreadable:
            raise
        except ANY_FAILURE as error:
            raise self._failure(error) from error
        return checked

    def _failure(self, error: BaseException) -> Unreadable:
        return Unreadable(f"the decoder {self._name} failed: {error!r:.200}")


def _checked(result: object) -> Result:
    if isinstance(result, Availability | Fact | Skipped):
        return result
    if not isinstance(result, Sample):
        raise TypeError(f"{type(result).__name__} is not a Sample, Availability, Fact or Skipped")
    sample = Sample(result.sensor_id, time=result.time)
    for reading in result.readings:
        sample.add(reading.metric, reading.value, reading.unit)
    return sample
