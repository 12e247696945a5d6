import { useState } from "preact/hooks";

import { useHub } from "../api/hub";
import { useAction } from "../ui/useAction";

/** Sends a test notification to a saved destination, or to a URL, and says how it went. */
export function TestButton({ name, url }: { name?: string; url?: string }) {
  const { client } = useHub();
  const { run, isBusy, error } = useAction();
  const [isDelivered, setDelivered] = useState(false);

  async function test() {
    setDelivered(false);
    const outcome = await client.call("testDestination", name ?? null, url ?? null);
    if (outcome.error !== null) throw new Error(outcome.error);
    setDelivered(true);
  }

  return (
    <div class="row">
      <button
        type="button"
        class="small"
        aria-busy={isBusy}
        disabled={url === ""}
        onClick={() => isBusy || run(test)}
      >
        Send a test
      </button>
      <span role="status">
        {isBusy && <span class="tag">Sending…</span>}
        {isDelivered && <span class="tag good">Test delivered</span>}
        {error && <span class="error">Test failed: {error}</span>}
      </span>
    </div>
  );
}
