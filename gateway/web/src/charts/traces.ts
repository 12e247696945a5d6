/** From a history to what is drawn: a line or a timeline, and where it breaks. */

import { metricOf, type Metric, type Sensor } from "../api/state";
import { formatShare, formatValue } from "../format";
import type { History, Sample, SeriesName } from "./history";
import type { Span } from "./range";

export interface Trace extends History {
  title: string;
  /** Its place in the palette. */
  color: number;
  unit: string | null;
  isTimeline: boolean;
  /** For each sample, the time up to which it stands: the next one's, unless a silence comes first. */
  until: number[];
}

type Held = Pick<Trace, "samples" | "until">;

// The same as the hub's own rule for presence.
const SILENCE_FACTOR = 3;
const SHORTEST_SILENCE_MS = 30_000;
const NEIGHBOURS = 8;

export function toTrace(history: History, sensor: Sensor | undefined, title: string, color: number): Trace {
  const latest = metricOf(sensor, history.metric);
  const timeline = isTimeline(history, latest);
  const unit = [latest?.unit, history.per && `per ${history.per}`].filter(Boolean).join(" ") || null;
  const trace = { ...history, title, color, unit, isTimeline: timeline };
  if (history.per) return { ...trace, until: history.samples.map(({ ts, end }) => end ?? ts) };
  const samples = timeline
    ? asStates(history.samples)
    : history.samples.filter(({ value }) => typeof value === "number");
  const until =
    timeline && reportsOnlyChanges(samples) && !sensor?.silentAfter
      ? samples.map((_, index) => samples[index + 1]?.ts ?? Infinity)
      : findSilences(samples, history.step, sensor?.silentAfter);
  return { ...trace, ...withoutOutages(holdLast(samples, until, history.step), history.outages ?? []) };
}

export function isTimeline({ kind }: History, latest: Metric | undefined): boolean {
  return kind === "state" || !latest || typeof latest.value === "string";
}

/** On and off are stored as 1 and 0. Other numbers name a state, as texts do, and have no average. */
function asStates(samples: Sample[]): Sample[] {
  const isBit = (value: unknown) => typeof value === "string" || value === 0 || value === 1;
  if (samples.every(({ value, min, max }) => isBit(min ?? value) && isBit(max ?? value))) return samples;
  return samples.map(({ ts, value, last, count }) => ({ ts, value: formatValue(last ?? value), count }));
}

/** A step's average stands only for that step. After it comes its last value. */
function holdLast(samples: Sample[], until: number[], step: number): Held {
  const parts = samples.flatMap((sample, index): [Sample, number][] => {
    const [{ last }, stepEnd, end] = [sample, sample.ts + step, until[index] ?? 0];
    if (last === undefined || end <= stepEnd) return [[sample, end]];
    return [
      [sample, stepEnd],
      [{ ts: stepEnd, value: last, min: last, max: last, count: 0 }, end],
    ];
  });
  return toHeld(parts);
}

/** A state stops at an outage and goes on after it. A reading that has come since ends the outage. */
function withoutOutages({ samples, until }: Held, outages: Span[]): Held {
  const parts: [Sample, number][] = [];
  samples.forEach((sample, index) => {
    const end = until[index] ?? sample.ts;
    let rest = sample;
    for (const outage of outages) {
      const isOver = outage.end <= rest.ts || (outage.start < rest.ts && rest.count > 0);
      if (isOver || outage.start >= end) continue;
      if (outage.start >= rest.ts) parts.push([rest, outage.start]);
      if (outage.end >= end) return;
      rest = { ...sample, ts: outage.end, count: 0 };
    }
    parts.push([rest, end]);
  });
  return toHeld(parts);
}

function toHeld(parts: [Sample, number][]): Held {
  return { samples: parts.map(([sample]) => sample), until: parts.map(([, end]) => end) };
}

export function breaksAfter({ samples, until }: Trace, index: number): boolean {
  return until[index] !== samples[index + 1]?.ts;
}

/** The index of the last sample at or before a time, or -1. */
export function indexAt({ samples }: Trace, ts: number): number {
  const next = samples.findIndex((sample) => sample.ts > ts);
  return (next < 0 ? samples.length : next) - 1;
}

export function describe(trace: Trace, value: number | string): string {
  if (!trace.isTimeline || typeof value === "string" || value < 0 || value > 1)
    return formatValue(value, trace.unit);
  if (Number.isInteger(value)) return value ? "On" : "Off";
  return `On ${formatShare(value)}`;
}

export function isSame(a: SeriesName, b: SeriesName): boolean {
  return a.sensorId === b.sensorId && a.metric === b.metric;
}

/** Such a sensor says nothing for as long as nothing happens, and that is no gap. */
function reportsOnlyChanges(samples: Sample[]): boolean {
  const repeats = samples.filter(
    ({ value, min, max }, i) => min === max && value === samples[i - 1]?.value,
  ).length;
  return samples.length < NEIGHBOURS || repeats < samples.length / 2;
}

/** Each pause is judged by those around it, since a sensor may change its pace. */
function findSilences(samples: Sample[], step: number, silentAfter?: number): number[] {
  const pauses = samples.slice(1).map((sample, index) => sample.ts - (samples[index]?.ts ?? 0));
  return samples.map(({ ts }, index) => {
    const around = [
      ...pauses.slice(Math.max(0, index - NEIGHBOURS), index),
      ...pauses.slice(index + 1, index + 1 + NEIGHBOURS),
    ].sort((a, b) => b - a);
    // Not the very longest, which may be another silence.
    const usual = around[Math.floor(around.length / 4)] ?? Infinity;
    const allowed = silentAfter
      ? silentAfter * 1000 + step
      : Math.max(SILENCE_FACTOR * usual, SHORTEST_SILENCE_MS);
    const pause = pauses[index];
    if (pause === undefined) return ts + allowed;
    return ts + (pause > allowed ? Math.min(usual, allowed) : pause);
  });
}
