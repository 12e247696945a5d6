import { useEffect, useState } from "preact/hooks";

import { watchHub } from "./socket";
import { readSensors, type Sensor } from "./state";

export interface Hub {
  link: "connecting" | "live" | "offline";
  /** Null until the first state arrives. Kept while offline. */
  sensors: Sensor[] | null;
}

/** A browser is not told why a WebSocket was refused, so `onLost` should check the sign-in. */
export function useHub(name: string, onLost: () => void): Hub {
  const [hub, setHub] = useState<Hub>({ link: "connecting", sensors: null });
  useEffect(
    () =>
      watchHub(name, {
        onState: (state) =>
          setHub(({ sensors }) => ({ link: "live", sensors: readSensors(state, sensors ?? []) })),
        onLost: () => {
          setHub(({ sensors }) => ({ link: "offline", sensors }));
          onLost();
        },
      }),
    [name, onLost],
  );
  return hub;
}
