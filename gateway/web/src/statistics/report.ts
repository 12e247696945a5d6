/** One series over a day, week, month or year: its total, its bars, and the same for the one before. */

import { useEffect, useState } from "preact/hooks";

import { Offline, type HubClient } from "../api/client";
import { messageOf, useHub, useLive } from "../api/hub";
import { metricOf } from "../api/state";
import { exists, namesOf, type SeriesName } from "../charts/history";
import type { Span } from "../charts/range";
import { gatewayNow } from "../clock";
import {
  cutInto,
  endOfPeriod,
  fromWall,
  shift,
  spanAround,
  toWall,
  type Extent,
  type Period,
} from "./calendar";
import type { Subject } from "./measures";
import { toPart, type Part } from "./part";
import { getZone } from "./zone";

export interface Query {
  series: SeriesName;
  extent: Extent;
  /** A wall time in it. By default now, and so it moves on at midnight. */
  wall?: number;
  /** Of the bars, if any are wanted. */
  period?: Period;
  withPreviousBars?: boolean;
  /** To count a gauge's time outside them. */
  low?: number;
  high?: number;
}

export interface Report extends Subject {
  zone: string;
  total: Part;
  /** The one before. While this one is not over, only up to the same point. */
  previousTotal?: Part;
  bars: Part[];
  previousBars: Part[];
}

const RELOAD_MS = 60_000;
const RELOAD_IF_REPORTING_MS = 10_000;

/** Loads nothing unless it is wanted. */
export function useReport(query: Query, isWanted: boolean) {
  const { client } = useHub();
  const revision = useLive((hub) => hub.revision);
  const isKnown = useLive((hub) => exists(query.series, hub.sensors));
  const request = JSON.stringify(query);
  const [answer, setAnswer] = useState<{ request: string; report?: Report; error?: string }>();

  useEffect(() => {
    if (!isWanted || !isKnown) return;
    const query = JSON.parse(request) as Query;
    const sensor = () => client.snapshot.sensors.get(query.series.sensorId);
    let [isStopped, isLoading, loadedAt, loadedSensor] = [false, false, -Infinity, sensor()];
    async function loadIfDue() {
      const isChanging = query.wall === undefined && sensor() !== loadedSensor;
      const isDue = Math.abs(Date.now() - loadedAt) >= (isChanging ? RELOAD_IF_REPORTING_MS : RELOAD_MS);
      if (isLoading || document.hidden || !isDue) return;
      [isLoading, loadedAt, loadedSensor] = [true, Date.now(), sensor()];
      try {
        const report = await loadReport(client, query);
        if (!isStopped) setAnswer({ request, report });
      } catch (error) {
        if (!isStopped && !(error instanceof Offline)) setAnswer({ request, error: messageOf(error) });
      }
      isLoading = false;
    }
    const timer = setInterval(() => void loadIfDue(), 1000);
    void loadIfDue();
    return () => {
      isStopped = true;
      clearInterval(timer);
    };
  }, [client, request, revision, isWanted, isKnown]);

  const current = isKnown && answer?.request === request ? answer : undefined;
  return { report: current?.report, error: isKnown ? current?.error : "This series is not on the hub." };
}

export async function loadReport(client: HubClient, query: Query): Promise<Report> {
  const { series, extent, period, low = null, high = null } = query;
  const [zone, now] = [await getZone(client), gatewayNow()];
  const wall = query.wall ?? toWall(now, zone);
  const span = spanAround(wall, extent, zone);
  const previous = spanAround(shift(wall, extent, -1), extent, zone);

  async function ask({ start, end }: Span, by: Period | "all") {
    const [answer] = await client.call("getStatistics", namesOf([series]), start, end, by, zone, low, high);
    if (!answer) throw new Error("The hub gave no answer for this series.");
    return answer;
  }

  async function barsOf(whole: Span, by: Period): Promise<Part[]> {
    const { points } = await ask(whole, by);
    // By their ends, since the first week of a year may start before it.
    const byEnd = new Map(points.map((point) => [endOfPeriod(point.ts, by, zone), point]));
    return cutInto(whole, by, zone).map((part) => {
      const end = part.end === whole.end ? endOfPeriod(part.start, by, zone) : part.end;
      const point = byEnd.get(end);
      return toPart(part, point, now, end - (point?.ts ?? 0));
    });
  }

  const [{ kind, unit, currency, points }, bars, previousBars] = await Promise.all([
    ask(span, "all"),
    period ? barsOf(span, period) : [],
    period && query.withPreviousBars ? barsOf(previous, period) : [],
  ]);
  const total = toPart(span, points[0], now);

  // A counter is known only up to its latest reading.
  const latest = metricOf(client.snapshot.sensors.get(series.sensorId), series.metric);
  const reached = kind === "counter" ? Math.min(latest?.ts ?? now, now) : now;
  const samePoint = fromWall(shift(toWall(reached, zone), extent, -1), zone);
  const compared = total.isOngoing ? { ...previous, end: Math.min(samePoint, previous.end) } : previous;
  const previousTotal =
    compared.end > compared.start ? toPart(compared, (await ask(compared, "all")).points[0], now) : undefined;
  return { kind, unit, currency, zone, total, previousTotal, bars, previousBars };
}
