"""MQTT 3.1, 3.1.1 and 5, with no I/O: bytes in, bytes out.

    decode, encode, properties   the wire format
client                       the rules of one network connection
intake, subscribing          its publishes, and its SUBSCRIBEs
session                      what a client is owed, connected or not
broker                       one topic space, with its routes, retained messages and wills
ports                        what all this needs from outside: a wire, a store, a clock

Marks such as [MQTT-3.3.1-10] cite normative statements of the OASIS MQTT 5.0 standard.
"""
