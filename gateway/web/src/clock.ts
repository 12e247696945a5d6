/** The gateway's time. It stamps the readings, so ages measured on a browser's own clock could be wrong. */

import { useEffect, useState } from "preact/hooks";

let offset = 0;

export function setGatewayTime(time: number): void {
  offset = Math.round(time - Date.now());
}

export function gatewayNow(): number {
  return Date.now() + offset;
}

/** Redraws its component as time passes. */
export function useNow(everyMs = 1000): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return gatewayNow();
}
