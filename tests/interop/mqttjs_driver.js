// MQTT.js clients under the control of peers.py: one JSON object a line, each way. Bytes travel as hex.

import { createInterface } from "node:readline";
import mqtt from "mqtt";

const clients = new Map();
const tell = (line) => console.log(JSON.stringify(line));

const actions = {
  connect(_, { peer, url, version, token, client_id, persistent, will_topic }) {
    const client = mqtt.connect(url, {
      protocolId: version === 3 ? "MQIsdp" : "MQTT",
      protocolVersion: version,
      clientId: client_id,
      username: "anyone",
      password: token,
      clean: !persistent,
      properties: persistent && version === 5 ? { sessionExpiryInterval: 600 } : undefined,
      will: will_topic ? { topic: will_topic, payload: "offline", qos: 1 } : undefined,
      reconnectPeriod: 0,
    });
    clients.set(peer, client);
    client.on("message", (topic, payload, { qos, retain, properties }) => {
      const correlation = properties?.correlationData?.toString("hex") ?? null;
      tell({ peer, message: [topic, payload.toString("hex"), qos, retain, correlation] });
    });
    return new Promise((resolve, reject) => client.on("connect", () => resolve()).on("error", reject));
  },

  async subscribe(client, { filter, qos }) {
    const [granted] = await client.subscribeAsync(filter, { qos });
    return granted.qos;
  },

  async publish(client, { topic, payload, qos, retain, reply_to, correlation }) {
    const properties = reply_to
      ? { responseTopic: reply_to, correlationData: Buffer.from(correlation, "hex") }
      : undefined;
    await client.publishAsync(topic, Buffer.from(payload, "hex"), { qos, retain, properties });
  },

  drop: (client) => client.endAsync(true),
  disconnect: (client) => client.endAsync(),
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  try {
    tell({ id: request.id, result: await actions[request.action](clients.get(request.peer), request) });
  } catch (error) {
    tell({ id: request.id, error: error.message, code: error.code });
  }
}
