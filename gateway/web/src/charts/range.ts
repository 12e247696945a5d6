/** The stretch of time that a chart shows, and how the address spells it. */

import type { Place } from "../shell/route";

const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const PRESETS = {
  "5m": { ms: 5 * MINUTE, title: "5 minutes" },
  "15m": { ms: 15 * MINUTE, title: "15 minutes" },
  "1h": { ms: HOUR, title: "hour" },
  "6h": { ms: 6 * HOUR, title: "6 hours" },
  "24h": { ms: DAY, title: "24 hours" },
  "7d": { ms: 7 * DAY, title: "7 days" },
  "30d": { ms: 30 * DAY, title: "30 days" },
  "1y": { ms: 365 * DAY, title: "year" },
};

export type Preset = keyof typeof PRESETS;
export const PRESET_NAMES = Object.keys(PRESETS) as Preset[];

export interface Span {
  start: number;
  end: number;
}

/** A preset ends now, and so moves. */
export type Range = Preset | Span;

const MOST_POINTS = 600;
const SHORTEST_MS = 100;
const LONGEST_MS = 20 * PRESETS["1y"].ms;
const LAST_TIME = Date.UTC(2200, 0);
const STEPS = [
  ...[1, 10, 100, 500],
  ...[1, 2, 5, 10, 30].map((n) => n * SECOND),
  ...[1, 2, 5, 10, 30].map((n) => n * MINUTE),
  ...[1, 2, 6, 12].map((n) => n * HOUR),
];

export function isPreset(name: unknown): name is Preset {
  return typeof name === "string" && Object.hasOwn(PRESETS, name);
}

export function spanOf(range: Range, now: number): Span {
  return isPreset(range) ? { start: now - PRESETS[range].ms, end: now } : range;
}

export function readRange(route: URLSearchParams): Range {
  const [start, end, preset] = [Number(route.get("from")), Number(route.get("to")), route.get("range")];
  if (start > 0 && start < end && end < LAST_TIME) return { start, end };
  return isPreset(preset) ? preset : "1h";
}

export function placeOfRange(range: Range): Place {
  if (isPreset(range)) return { range, from: null, to: null };
  return { range: null, from: String(Math.floor(range.start)), to: String(Math.ceil(range.end)) };
}

/** Scales a range about its middle, and moves it by a share of its length, but never into the future. */
export function moved(range: Range, now: number, { scale = 1, shift = 0 }): Span {
  const { start, end } = spanOf(range, now);
  const length = Math.min(Math.max((end - start) * scale, SHORTEST_MS), LONGEST_MS);
  const last = Math.min((start + end + length) / 2 + shift * length, now);
  return { start: Math.max(1, last - length), end: Math.max(last, length) };
}

/** Widens a span to whole, round steps. Otherwise each load would cut other steps, and the line would shiver. */
export function inSteps({ start, end }: Span): Span & { step: number; points: number } {
  const least = (end - start) / MOST_POINTS;
  const step = STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
  const [first, last] = [Math.floor(start / step), Math.floor(end / step) + 1];
  return { start: first * step, end: last * step, step, points: last - first };
}
