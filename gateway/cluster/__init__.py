"""Several gateways as one, on NATS JetStream. Nothing outside this package knows NATS.

jetstream, bucket        the connection, and a key-value bucket mirrored in memory
founding, membership     a cluster's streams and identity, and a data folder that joins it
leases                   which nodes live, and which of them owns each instance
wal, commit_log          a commit as pages, and the fenced stream that accepts it
snapshots, replica       whole files in the object store, and the hook in the commit path
versions, copies         which history is longer, and a node's own files put back into the stream
roster, recovery         after a power cut: waiting for every node, and each node's part
diverged                 the readings of a copy that came back too late
disk                     whether this node is fit to hold hubs
sweeper                  deleting snapshots that nothing names
tokens                   credentials, shared
relay, peers             passing a client to the owner, and taking one from another node
node                     all of it, for a serving gateway
offline                  what commands need without being a node

JetStream decides everything that nodes could disagree on. Leases only say who should try to own an
instance: what keeps two owners from both acknowledging is the commit log's expected sequence.
"""
