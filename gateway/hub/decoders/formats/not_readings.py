"""Commands and metadata, in any format."""

from gateway.hub.decoders.interface import Reader, Topic, skip


def reader_for(topic: Topic) -> Reader | None:
    return skip if topic.is_command or topic.is_metadata else None
