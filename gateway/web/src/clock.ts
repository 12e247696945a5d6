/** The gateway's time. It stamps the readings, so ages measured on a browser's own clock could be wrong. */

import { useEffect, useState } from "preact/hooks";

// The Date header has whole seconds, so a smaller difference means nothing.
const NOTICEABLE_MS = 3000;

let offset = 0;

export function setGatewayTime(time: number): void {
  const difference = time - Date.now();
  offset = Math.abs(difference) > NOTICEABLE_MS ? difference : 0;
}

/** Redraws its component every second. */
export function useNow(): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now() + offset;
}
