"""A gateway process that listens on every transport."""

import re

import trustme

from tests.support.processes import ForkedGateway

_SETTINGS = """
[tls]
certificate = "certificate.pem"
key = "key.pem"
port = 0
mqtt_port = 0
"""


class ServedGateway(ForkedGateway):
    def __init__(self, folder, *arguments):
        super().__init__(folder, "--config", "gateway.toml", *arguments)
        self.ca_file = str(folder / "ca.pem")
        self.device = self.token("device")

        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        issued = authority.issue_cert("127.0.0.1")
        issued.cert_chain_pems[0].write_to_path(folder / "certificate.pem")
        issued.private_key_pem.write_to_path(folder / "key.pem")
        (folder / "gateway.toml").write_text(_SETTINGS)

    def mqtt_url(self, scheme):
        """For `mqtt`, `mqtts`, `ws` or `wss`, as the gateway printed it."""
        return re.search(rf"\b{scheme}://\S+", self.banner)[0]

    def stored(self, sensor_id):
        query = "SELECT metric, value, unit FROM readings WHERE sensor_id = ? ORDER BY metric, ts"
        return self.rows(query, sensor_id)
