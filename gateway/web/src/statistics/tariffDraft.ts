/** A tariff as its form holds it: with numbers as they are typed. */

import type { PriceWindow, Rate } from "../api/calls";
import type { SeriesName } from "../charts/history";

export const WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"] as const;

export interface WindowDraft {
  start: string;
  end: string;
  days: (typeof WEEKDAYS)[number][];
  price: string;
}

export interface RateDraft {
  since: string;
  price: string;
  windows: WindowDraft[];
  /** Null without a series of prices, and empty until one is chosen. */
  series: SeriesName[] | null;
  scale: string;
}

export const NEW_RATE: RateDraft = { since: "", price: "", windows: [], series: null, scale: "1" };
export const NEW_WINDOW: WindowDraft = { start: "22:00", end: "06:00", days: [...WEEKDAYS], price: "" };

export function toDraft({ since, price = 0, windows = [], series, scale = 1 }: Rate): RateDraft {
  // As a time field takes it. A window from midnight to midnight is the whole day.
  const time = (text = "00:00") => text.padStart(5, "0").replace("24:", "00:");
  return {
    since: since ?? "",
    price: String(price),
    windows: windows.map((each) => ({
      start: time(each.start),
      end: time(each.end),
      days: each.days ?? [...WEEKDAYS],
      price: String(each.price),
    })),
    series: series ? [{ sensorId: series.sensorId, metric: series.metric ?? "value" }] : null,
    scale: String(scale),
  };
}

export function toRates(drafts: RateDraft[]): Rate[] {
  if (new Set(drafts.map(({ since }) => since)).size < drafts.length)
    throw new Error("Each rate needs a date of its own.");
  return drafts.map(({ since, price, windows, series, scale }) => {
    if (series?.length === 0) throw new Error("Choose the series that has the prices.");
    return {
      since: since || null,
      price: series && !price.trim() ? 0 : toNumber(price, "A price"),
      windows: windows.map(toWindow),
      ...(series && { series: series[0], scale: toNumber(scale, "The factor") }),
    };
  });
}

function toWindow({ price, ...when }: WindowDraft): PriceWindow {
  if (when.days.length === 0) throw new Error("Choose at least one day for each time of day.");
  return { ...when, price: toNumber(price, "A price") };
}

/** Many keyboards have only a decimal comma. */
function toNumber(text: string, what: string): number {
  const number = text.trim() ? Number(text.replace(",", ".")) : NaN;
  if (!Number.isFinite(number)) throw new Error(`${what} must be a number, such as 0.28.`);
  return number;
}
