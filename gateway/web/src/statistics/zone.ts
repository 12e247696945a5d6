import type { HubClient } from "../api/client";

/** The hub's time zone, or UTC if this browser does not know it. Calls name it, so labels and figures agree. */
export async function getZone(client: HubClient): Promise<string> {
  const timeZone = await client.call("getTimezone");
  try {
    new Intl.DateTimeFormat(undefined, { timeZone });
    return timeZone;
  } catch {
    return "UTC";
  }
}
