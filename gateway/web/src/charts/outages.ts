/** When a state was not known. Its readings cannot show that, since a state holds however long the silence. */

import type { HubClient } from "../api/client";
import { gatewayNow } from "../clock";
import { namesOf, type History } from "./history";
import { DAY, HOUR, MINUTE, type Span } from "./range";

const MOST_PARTS = 1500;
const CLOCK_SLACK_MS = 2000;
const DAYS = { step: DAY, period: "day", minutes: null } as const;
const PARTS = [
  { step: MINUTE, period: "hour", minutes: 1 },
  { step: 5 * MINUTE, period: "hour", minutes: 5 },
  { step: 15 * MINUTE, period: "hour", minutes: 15 },
  { step: HOUR, period: "hour", minutes: null },
] as const;

/** From the coverage of the range's statistics. One that is over is found only if it took a whole part. */
export async function loadOutages(client: HubClient, history: History, span: Span): Promise<Span[]> {
  const { step, period, minutes } =
    PARTS.find(({ step }) => (span.end - span.start) / step <= MOST_PARTS) ?? DAYS;
  const start = Math.max(1, Math.floor(span.start / step) * step);
  const knownTo = Math.min(span.end, gatewayNow()) - CLOCK_SLACK_MS;
  const [answer] = await client
    .call("getStatistics", namesOf([history]), start, span.end, period, "UTC", null, null, minutes)
    .catch(() => []); // refused for a text with too many different values, which can still be drawn
  const points = answer?.points ?? [];
  const presence = client.snapshot.sensors.get(history.sensorId)?.presence;

  return points.flatMap(({ ts, coverage }, index) => {
    const next = points[index + 1];
    if (next?.ts === ts + step) return [];
    const lastHeard = history.samples.filter((sample) => sample.ts < ts + step).at(-1)?.ts ?? 0;
    const began = Math.max(ts + coverage * step, lastHeard + 1);
    if (next) return [{ start: began, end: next.ts + returnIn(history, next, step) }];
    const isOngoing = presence === "offline" || (presence === "online" ? ts + step : began) < knownTo;
    return isOngoing ? [{ start: began, end: Infinity }] : [];
  });
}

/** How far into a partly known part the state is known again. */
function returnIn({ samples }: History, { ts, coverage }: { ts: number; coverage: number }, step: number) {
  const heard = samples.find((sample) => sample.ts >= ts)?.ts ?? Infinity;
  return Math.min(heard - ts, (1 - coverage) * step);
}
