/**
 * Keeps a chart's history up to date.
 *
 * The state holds only latest values, and skips some in a burst or while the page is away. So it is never
 * the record: a newer value is added for the moment, and the whole range is then loaded again in its place.
 * What is drawn thus settles on exactly what is stored, late readings included, with no seam to get wrong.
 */

import { Offline, type HubClient } from "../api/client";
import { messageOf } from "../api/hub";
import { metricOf } from "../api/state";
import { gatewayNow } from "../clock";
import { exists, getHistory, keyOf, type History, type SeriesName } from "./history";
import { DAY, inSteps, spanOf, type Range, type Span } from "./range";
import { isTimeline } from "./traces";

export interface Feed {
  histories: History[] | null;
  error: string | null;
}

const CLOCK_SLACK_MS = 60_000;
const SOONEST_RELOAD_MS = 2000;
const LATEST_RELOAD_MS = 30_000;
const IDLE_RELOAD_MS = 120_000; // an import changes the history, and not the state

/** Gives the function that stops it. */
export function followHistory(
  client: HubClient,
  series: SeriesName[],
  range: Range,
  show: (feed: Feed) => void,
) {
  const { step } = inSteps(spanOf(range, gatewayNow()));
  const pause = Math.min(Math.max(step, SOONEST_RELOAD_MS), LATEST_RELOAD_MS);
  let histories: History[] | null = null;
  let loaded = { at: -Infinity, snapshot: client.snapshot };
  let isLoading = false;
  let isStopped = false;

  function isDue(): boolean {
    const [now, then, age] = [client.snapshot, loaded.snapshot, Math.abs(Date.now() - loaded.at)];
    if (now.connections !== then.connections || age > IDLE_RELOAD_MS) return true;
    if (series.some((name) => exists(name, now.sensors) !== exists(name, then.sensors))) return true;
    const hasReported = series.some(
      ({ sensorId }) => now.sensors.get(sensorId) !== then.sensors.get(sensorId),
    );
    const isPast = spanOf(range, gatewayNow()).end < gatewayNow() - age - pause;
    return hasReported && !isPast && age >= pause;
  }

  async function loadIfDue() {
    if (isLoading || document.hidden || client.snapshot.link !== "live" || !isDue()) return;
    isLoading = true;
    loaded = { at: Date.now(), snapshot: client.snapshot };
    try {
      histories = await load(client, series, spanOf(range, gatewayNow()));
      addLatest();
      if (!isStopped) show({ histories, error: null });
    } catch (error) {
      if (!isStopped && !(error instanceof Offline)) show({ histories, error: messageOf(error) });
    }
    isLoading = false;
  }

  /** Says whether there was anything to add. */
  function addLatest(): boolean {
    const before = histories;
    const { start, end } = spanOf(range, gatewayNow() + SOONEST_RELOAD_MS); // our clock may be a little behind
    const joined = before?.map((history) => {
      const sensor = client.snapshot.sensors.get(history.sensorId);
      const latest = metricOf(sensor, history.metric);
      if (history.step > 0 || !sensor || !latest) return history;
      // One that is dated in the future counts from its arrival.
      const ts = latest.ts > gatewayNow() + CLOCK_SLACK_MS ? sensor.lastSeen : latest.ts;
      if (ts <= Math.max(history.samples.at(-1)?.ts ?? 0, start) || ts >= end) return history;
      return { ...history, samples: [...history.samples, { ts, value: latest.value, count: 1 }] };
    });
    if (joined?.some((history, index) => history !== before?.[index])) histories = joined;
    return histories !== before;
  }

  const unsubscribe = client.subscribe(() => {
    if (!document.hidden && addLatest()) show({ histories, error: null });
    void loadIfDue();
  });
  const timer = setInterval(() => void loadIfDue(), 500);
  void loadIfDue();
  return () => {
    isStopped = true;
    unsubscribe();
    clearInterval(timer);
  };
}

async function load(client: HubClient, series: SeriesName[], span: Span): Promise<History[]> {
  const { sensors } = client.snapshot;
  const steps = inSteps(span);
  const known = series.filter((name) => exists(name, sensors)); // one unknown name would fail the whole call
  const histories = await getHistory(client, known, steps);

  // A door that has been shut since yesterday is still shut, so a timeline needs what came before it.
  const timelines = histories.filter((h) => isTimeline(h, metricOf(sensors.get(h.sensorId), h.metric)));
  if (timelines.length === 0 || steps.start <= 0) return histories;
  const lookBack = { start: Math.max(1, steps.start - 7 * DAY), end: steps.start, points: 168 };
  const earlier = new Map(
    (await getHistory(client, timelines, lookBack)).map((h) => [keyOf(h), h.samples.at(-1)]),
  );
  for (const history of timelines) {
    const latest = metricOf(sensors.get(history.sensorId), history.metric);
    const last = latest && latest.ts < steps.start ? latest : earlier.get(keyOf(history));
    // The mean of a step in which it switched does not say how that step ended.
    if (last && (typeof last.value === "string" || Number.isInteger(last.value))) {
      history.samples.unshift({ ts: last.ts, value: last.value, count: 0 });
    }
  }
  return histories;
}
