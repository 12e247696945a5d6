"""The wire format of MQTT 3.1, 3.1.1 and 5. It knows nothing of sessions or routing.

reasons      reason codes, and the error that carries one
fields       integers, strings and binary data
properties   MQTT 5 properties
packets      the packets that a client sends, as values
decode       a client's bytes to packets
encode       the server's packets to bytes
"""
