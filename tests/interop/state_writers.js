// Several of the npm package `agents`' own clients write state. Prints what test_state_writers.py checks.

import { isDeepStrictEqual } from "node:util";
import { setTimeout as sleep } from "node:timers/promises";
import { AgentClient } from "agents/client";
import WebSocket from "ws";

const [scenario, host, token] = process.argv.slice(2);
let closes = 0;

async function open(agent, name) {
  const client = new AgentClient({ host, agent, name, query: { token }, WebSocket });
  client.addEventListener("close", () => closes++);
  await client.ready;
  return client;
}

async function stored(agent, name) {
  return (await open(agent, name)).state;
}

const scenarios = {
  /** Each round's writes are all made before any client hears of another's. A count of -1 is refused. */
  async crossing() {
    const clients = await Promise.all([0, 1, 2].map(() => open("TallyCounter", "crossing")));
    const rounds = [];
    for (const counts of [[1, 2, 3], [4, -1, 5], [-1, -1, -1], [6, 7, -1]]) {
      clients.forEach((client, index) => client.setState({ count: counts[index] }));
      await Promise.all(clients.map((client) => client.call("doNothing")));
      const state = await stored("TallyCounter", "crossing");
      const agree = () => clients.every((client) => isDeepStrictEqual(client.state, state));
      for (let tries = 0; tries < 200 && !agree(); tries++) await sleep(25);
      rounds.push(agree());
    }
    return rounds;
  },

  async large() {
    const hub = await open("SensorHub", "default");
    hub.setState({ ...hub.state, title: "Plant" });
    await hub.call("getTime");
    return { closes, bytes: JSON.stringify(hub.state).length };
  },
};

console.log(JSON.stringify(await scenarios[scenario]()));
process.exit();
