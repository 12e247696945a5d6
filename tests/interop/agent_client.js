// The npm package `agents`' own client. Runs each scenario, and prints what it saw for test_agent_client.py.

import { AgentClient } from "agents/client";
import WebSocket from "ws";

const { host, admin, viewer, device } = JSON.parse(process.argv[2]);
const opened = [];

/** A client that notes each state and refusal. `until` waits for one to make a condition true. */
function open(agent, name, query = {}) {
  const seen = { states: [], refusals: [], frames: [] };
  const client = new AgentClient({
    host,
    agent,
    name,
    query: { token: admin, ...query },
    WebSocket, // Node 20 has none of its own
    onStateUpdate: (state, source) => source === "server" && seen.states.push(state),
    onStateUpdateError: (error) => seen.refusals.push(error),
  });
  client.addEventListener("message", ({ data }) => seen.frames.push(JSON.parse(data).type));
  const until = (condition) =>
    new Promise((resolve) => {
      const check = () => condition() && resolve();
      client.addEventListener("message", check);
      check();
    });
  opened.push(client);
  return Object.assign(client, { seen, until });
}

async function counter(name, query) {
  const client = open("TallyCounter", name, query);
  await client.ready;
  return client;
}

const outcome = (call) => call.then((result) => ({ result }), ({ message }) => ({ error: message }));

const scenarios = {
  async ready() {
    const { identified, agent, name, state } = await counter("Room-1");
    return { identified, agent, name, state };
  },

  async state() {
    const [writer, watcher] = [await counter("shared"), await counter("shared")];
    writer.setState({ count: 5 });
    await writer.call("add", [1]);
    await watcher.until(() => watcher.state.count === 6);
    return { writer: writer.seen.states, watcher: watcher.seen.states, later: (await counter("shared")).state };
  },

  async calls() {
    const client = await counter("calls");
    return {
      add: await outcome(client.stub.add(2)),
      nothing: await outcome(client.call("doNothing")),
      unknown: await outcome(client.call("nope")),
      mistyped: await outcome(client.call("add", ["two"])),
      vetoed: await outcome(client.call("add", [-9])),
    };
  },

  async streams() {
    const client = await counter("streams");
    const stream = async (...args) => {
      const chunks = [];
      const onChunk = (chunk) => chunks.push(chunk);
      return { chunks, ...(await outcome(client.call("countTo", args, { stream: { onChunk } }))) };
    };
    return Promise.all([stream(3), stream(2, true)]);
  },

  async refusals() {
    const clients = {
      readonly: await counter("refusals", { readonly: "true" }),
      viewer: await counter("refusals", { token: viewer }),
      invalid: await counter("refusals"),
    };
    const frames = {};
    for (const [name, client] of Object.entries(clients)) {
      client.setState({ count: name === "invalid" ? -1 : 1 });
      await client.until(() => client.seen.refusals.length);
      frames[name] = client.seen.refusals;
    }
    const call = await outcome(clients.readonly.call("add", [1]));
    return { frames, call, state: (await counter("refusals")).state };
  },

  async sensor() {
    const dashboard = open("SensorHub", "default", { token: viewer });
    await dashboard.ready;
    const sensors = [admin, device].map((token) => open("SensorHub", "default", { token, type: "sensor" }));
    const results = [
      await sensors[0].call("reportReading", ["node-probe", 21.5, "temperature", null, "°C"]),
      await sensors[1].call("reportReadings", [[{ sensorId: "node-probe", metric: "door", value: true }]]),
    ];
    await dashboard.until(() => dashboard.state.sensors["node-probe"]?.metrics.door);
    await Promise.all(sensors.map((sensor) => sensor.call("reportReadings", [[]]))); // after any state frame
    const frames = sensors.map((sensor) => sensor.seen.frames);
    return { results, frames, shown: dashboard.state.sensors["node-probe"].metrics.temperature.value };
  },
};

const seen = {};
for (const [name, scenario] of Object.entries(scenarios)) {
  seen[name] = await scenario().catch((error) => ({ crashed: error.stack }));
}
console.log(JSON.stringify(seen));
opened.forEach((client) => client.close());
