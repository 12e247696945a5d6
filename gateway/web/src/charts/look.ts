/** The theme, for a canvas, which cannot read CSS by itself. */

import { useSyncExternalStore } from "preact/compat";
import type uPlot from "uplot";

import { DAY } from "./range";

const COLORS = 8; // --series-0 and so on
const dark = matchMedia("(prefers-color-scheme: dark)");

export function colorVariable(index: number): string {
  return `--series-${index % COLORS}`;
}

export function themed(variable: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(variable).trim();
}

export function font(pixels: number): string {
  return `${pixels}px ${themed("--sans")}`;
}

function subscribe(listener: () => void) {
  dark.addEventListener("change", listener);
  return () => dark.removeEventListener("change", listener);
}

export function useIsDark(): boolean {
  return useSyncExternalStore(subscribe, () => dark.matches);
}

export function axisStyle(): uPlot.Axis {
  return {
    stroke: themed("--muted"),
    font: font(12),
    grid: { stroke: themed("--line"), width: 1 },
    ticks: { show: false },
  };
}

const format = (options: Intl.DateTimeFormatOptions) => new Intl.DateTimeFormat(undefined, options);
const MONTH = format({ month: "short", year: "numeric" });
const DATE = format({ month: "short", day: "numeric" });
const MINUTES = format({ hour: "numeric", minute: "2-digit" });
const SECONDS = format({ hour: "numeric", minute: "2-digit", second: "2-digit" });
const FRACTIONS = format({ minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 });

/** In the reader's zone and language. Midnight is named by its date. */
export function timeAxis(): uPlot.Axis {
  function label(ts: number, interval: number) {
    if (interval >= 28 * DAY) return MONTH.format(ts);
    if (interval >= DAY || new Date(ts).setHours(0, 0, 0, 0) === ts) return DATE.format(ts);
    return (interval >= 60_000 ? MINUTES : interval >= 1000 ? SECONDS : FRACTIONS).format(ts);
  }
  return {
    ...axisStyle(),
    size: 28,
    space: 88,
    values: (_plot, ticks, _axis, _space, interval) => ticks.map((ts) => label(ts, interval)),
  };
}
