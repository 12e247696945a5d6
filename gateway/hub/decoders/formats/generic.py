"""Any other topic. An object's sensor is the topic; a bare value's metric is the last level."""

from functools import partial

from gateway.hub.decoders.formats import line_protocol, senml
from gateway.hub.decoders.interface import Reader, Topic
from gateway.hub.decoders.plain import Plain, presence_reader


def reader_for(topic: Topic) -> Reader:
    return reader(topic, [partial(senml.read, topic.path), partial(line_protocol.read, topic.path)])


def reader(topic: Topic, other_formats: list[Reader]) -> Reader:
    if topic.is_presence:
        return presence_reader(topic.parent)
    metric = topic.last if len(topic.levels) > 1 else "value"
    return Plain(topic.parent, metric, topic.path, other_formats=other_formats).read
