"""The built-in decoders. Each module is one: its `reader_for` makes it a `Decoder`."""

from gateway.hub.decoders.formats import (
    chirpstack,
    esphome,
    generic,
    home_assistant,
    homie,
    line_protocol,
    not_readings,
    rtl_433,
    senml,
    shelly_gen1,
    shelly_gen2,
    sparkplug,
    tasmota,
    theengs,
    things_stack,
    thingsboard,
    zigbee2mqtt,
)
from gateway.hub.decoders.interface import Decoder

# The first to answer decides.
BUILT_IN: tuple[Decoder, ...] = (
    # These three have topics that would pass for metadata: `config`, `$unit` and `events/rpc`.
    home_assistant,
    homie,
    shelly_gen2,
    not_readings,
    # Known by their topics.
    tasmota,
    zigbee2mqtt,
    shelly_gen1,
    rtl_433,
    theengs,
    things_stack,
    chirpstack,
    thingsboard,
    sparkplug,
    esphome,
    # Known by their payloads, on any topic.
    generic.Commonest(),
    senml,
    line_protocol,
    generic,
)
