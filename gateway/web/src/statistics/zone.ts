/** The hub's time zone, or UTC if this browser does not know it. Calls name it, so labels and figures agree. */

import { useMemo } from "preact/hooks";

import type { HubClient } from "../api/client";
import { useCall } from "../api/hub";

export async function getZone(client: HubClient): Promise<string> {
  return usable(await client.call("getTimezone"));
}

export function useZone(): string | undefined {
  const { data } = useCall("getTimezone", [], 60_000);
  return useMemo(() => data && usable(data), [data]);
}

function usable(timeZone: string): string {
  try {
    new Intl.DateTimeFormat(undefined, { timeZone });
    return timeZone;
  } catch {
    return "UTC";
  }
}
