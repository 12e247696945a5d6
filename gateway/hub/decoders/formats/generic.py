"""Any other topic. An object's sensor is the topic; a bare value's metric is the last level."""

from gateway.hub.decoders.interface import Reader, Topic
from gateway.hub.decoders.plain import Plain
from gateway.hub.decoders.presence import presence_reader


def reader_for(topic: Topic) -> Reader:
    return presence_reader(topic.parent) if topic.is_presence else _plain(topic).read


class Commonest:
    """Most payloads can be in no other format, so they need not wait for those to be tried."""

    def reader_for(self, topic: Topic) -> Reader | None:
        return None if topic.is_presence else _plain(topic).read_commonest


def _plain(topic: Topic) -> Plain:
    return Plain(topic.parent, topic.last if len(topic.levels) > 1 else "value", topic.path)
