import { useState } from "preact/hooks";

import { messageOf } from "../api/hub";

/** Something the user sets off, which takes a while and may fail. */
export function useAction() {
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState<string | null>(null);

  async function attempt(action: () => unknown) {
    setBusy(true);
    setError(null);
    try {
      await action();
    } catch (failure) {
      setError(messageOf(failure));
    }
    setBusy(false);
  }

  return { isBusy, error, run: (action: () => unknown) => void attempt(action) };
}
