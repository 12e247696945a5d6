"""NATS JetStream, behind calls that block.

connection    the connection to NATS
streams       appending to streams, reading them and deleting from them
bucket        a key-value bucket, mirrored in memory
setup         a cluster's streams and identity
"""
