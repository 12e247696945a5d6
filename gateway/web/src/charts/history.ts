/** Series, and their history in one shape whether or not the hub rolled it up. */

import type { Point, Summary } from "../api/calls";
import type { HubClient } from "../api/client";
import { metricOf, type Sensors } from "../api/state";
import type { Place } from "../shell/route";
import type { Span } from "./range";

export interface SeriesName {
  sensorId: string;
  metric: string;
}

/** A reading, or the summary of one step. */
export interface Sample {
  ts: number;
  /** Of a step: the mean, or else the last text. */
  value: number | string;
  count: number;
  min?: number;
  max?: number;
}

export interface History extends SeriesName {
  /** 0 if the samples are the readings themselves. */
  step: number;
  samples: Sample[];
}

export const MOST_SERIES = 12;

export async function getHistory(
  client: HubClient,
  series: SeriesName[],
  { start, end, points }: Span & { points: number },
): Promise<History[]> {
  if (series.length === 0) return [];
  const names = series.map(({ sensorId, metric }) => ({ sensorId, metric }));
  const answers = await client.call("getHistory", names, start, end, points);
  return answers.map(({ sensorId, metric, step, points }) => ({
    sensorId,
    metric,
    step,
    samples: points.map(sampleOf),
  }));
}

function sampleOf(point: Point | Summary): Sample {
  if ("value" in point) return { ...point, count: 1 };
  const { ts, mean, text, count, min, max } = point;
  return { ts, value: mean ?? text ?? "", count, min: min ?? undefined, max: max ?? undefined };
}

export function keyOf({ sensorId, metric }: SeriesName): string {
  return JSON.stringify([sensorId, metric]);
}

export function titleOf({ sensorId, metric }: SeriesName, sensors: Sensors): string {
  return `${sensors.get(sensorId)?.name ?? sensorId} · ${metric}`;
}

export function exists({ sensorId, metric }: SeriesName, sensors: Sensors): boolean {
  return metricOf(sensors.get(sensorId), metric) !== undefined;
}

export function distinct(series: SeriesName[]): SeriesName[] {
  return [...new Map(series.map((name) => [keyOf(name), name])).values()].slice(0, MOST_SERIES);
}

/** Names may hold any separator, so the address has them in two lists. */
export function readSeries(route: URLSearchParams): SeriesName[] {
  const metrics = route.getAll("metric");
  return distinct(route.getAll("sensor").map((sensorId, i) => ({ sensorId, metric: metrics[i] ?? "value" })));
}

export function placeOfSeries(series: SeriesName[]): Place {
  return { sensor: series.map((name) => name.sensorId), metric: series.map((name) => name.metric) };
}
