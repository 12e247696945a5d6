/** A WebSocket to one hub that notices when it is dead, and reconnects until it is told to stop. */

import type { HubState } from "./state";

interface Listener {
  onState: (state: HubState) => void;
  onLost: () => void;
}

type Frame = { type: "cf_agent_state"; state: HubState } | { type?: undefined };

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 5000;
const QUIET_MS = 10_000;

// Scripts cannot send or see WebSocket pings. Every call is answered, if only with "no such method".
const PROBE = JSON.stringify({ type: "rpc", id: "probe", method: "ping", args: [] });

/** The gateway does not percent-decode a hub's name, so it goes into the path as it is. */
export function hubPath(hub: string): string {
  return `/agents/sensor-hub/${hub}`;
}

/** Browsers rewrite characters such as `<` in a path, which would then name another hub. */
export function isAddressable(hub: string): boolean {
  return new URL(hubPath(hub), location.origin).pathname === hubPath(hub);
}

/** Gives the function that stops it. */
export function watchHub(hub: string, listener: Listener): () => void {
  let socket: WebSocket;
  let timer: number | undefined; // the next probe, the wait for its answer, or the next attempt
  let retryMs = FIRST_RETRY_MS;

  function after(ms: number, action: () => void) {
    clearTimeout(timer);
    timer = setTimeout(action, ms);
  }

  function connect() {
    socket = new WebSocket(location.origin.replace(/^http/, "ws") + hubPath(hub));
    socket.onmessage = receive;
    socket.onclose = lost;
    after(2 * QUIET_MS, lost);
  }

  function receive({ data }: MessageEvent<unknown>) {
    after(QUIET_MS, probe);
    const frame = parse(data);
    if (frame?.type === "cf_agent_state") {
      retryMs = FIRST_RETRY_MS;
      listener.onState(frame.state);
    }
  }

  function probe() {
    socket.send(PROBE);
    after(QUIET_MS, lost);
  }

  function lost() {
    stop();
    after(retryMs * (0.5 + Math.random() / 2), connect); // so that open pages do not all return at once
    retryMs = Math.min(2 * retryMs, LONGEST_RETRY_MS);
    listener.onLost();
  }

  function stop() {
    clearTimeout(timer);
    socket.onmessage = socket.onclose = null;
    socket.close();
  }

  connect();
  return stop;
}

/** An agent may broadcast anything, so not every message is a frame. */
function parse(data: unknown): Frame | null {
  try {
    return typeof data === "string" ? (JSON.parse(data) as Frame | null) : null;
  } catch {
    return null;
  }
}
