"""Log set-up: readable on a terminal, one JSON object a line anywhere else."""

import logging
import sys
import time

import structlog
from structlog.typing import Processor


def configure_logging(level: str = "info") -> None:
    stamps: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    renderers: list[Processor]
    if sys.stderr.isatty():
        # Native repr escapes control characters in device names; plain tracebacks show no locals.
        console = structlog.dev.ConsoleRenderer(
            repr_native_str=True, exception_formatter=structlog.dev.plain_traceback
        )
        renderers = [console]
    else:
        renderers = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=stamps,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *renderers],
        )
    )
    # Libraries stay at warning: their debug lines hold packets and headers, and so tokens.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("gateway").setLevel(level.upper())
    structlog.configure(
        processors=[*stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: logging.getLogger("gateway"),
    )


class Throttle:
    """Lets each kind of event be logged once a minute, so that one bad device cannot fill the log."""

    SECONDS = 60
    MAX_KINDS = 100

    def __init__(self) -> None:
        self._seen: set[object] = set()
        self._until = 0.0

    def allows(self, kind: object) -> bool:
        now = time.monotonic()
        if now >= self._until:
            self._seen.clear()
            self._until = now + self.SECONDS
        if kind in self._seen or len(self._seen) >= self.MAX_KINDS:
            return False
        self._seen.add(kind)
        return True
