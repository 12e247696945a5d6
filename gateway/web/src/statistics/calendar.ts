/**
 * Calendar periods in the hub's time zone, which need not be the browser's.
 *
 * A *wall time* is what that zone's clocks show, held as if it were UTC. Every day then has 24 hours.
 */

import { DAY, HOUR, type Span } from "../charts/range";

export type Period = "hour" | "day" | "week" | "month" | "year";

/** The stretch of time that bars or a total stand for. */
export type Extent = Exclude<Period, "hour"> | "decade";

interface ExtentInfo {
  title: string;
  current: string;
  previous: string;
  /** What it can be cut into. The first is the default. */
  periods: [Period, ...Period[]];
}

export const EXTENTS: Record<Extent, ExtentInfo> = {
  day: { title: "Day", current: "Today", previous: "yesterday", periods: ["hour"] },
  week: { title: "Week", current: "This week", previous: "last week", periods: ["day", "hour"] },
  month: { title: "Month", current: "This month", previous: "last month", periods: ["day"] },
  year: { title: "Year", current: "This year", previous: "last year", periods: ["month", "week", "day"] },
  decade: {
    title: "10 years",
    current: "Last 10 years",
    previous: "the 10 before",
    periods: ["year", "month"],
  },
};
export const EXTENT_NAMES = Object.keys(EXTENTS) as Extent[];

const formats = new Map<string, Intl.DateTimeFormat>(); // they are slow to make

function formatIn(timeZone: string, options: Intl.DateTimeFormatOptions, locale?: string) {
  const key = JSON.stringify([timeZone, options, locale]);
  const format = formats.get(key) ?? new Intl.DateTimeFormat(locale, { ...options, timeZone });
  formats.set(key, format);
  return format;
}

/** Such as "2026-01-31 22:00:00". */
export function localText(ts: number, zone: string): string {
  return formatIn(zone, { dateStyle: "short", timeStyle: "medium" }, "sv-SE").format(ts);
}

export function toWall(ts: number, zone: string): number {
  return Date.parse(`${localText(ts, zone).replace(" ", "T")}Z`) + (ts - Math.floor(ts / 1000) * 1000);
}

/** As the hub does it: of a time that comes twice, the first, and of one that is skipped, one after the change. */
export function fromWall(wall: number, zone: string): number {
  const byOffsetAt = (ts: number) => wall - (toWall(ts, zone) - ts);
  const [before, after] = [byOffsetAt(wall - DAY), byOffsetAt(wall + DAY)];
  return before === after || toWall(before, zone) === wall || toWall(after, zone) !== wall ? before : after;
}

/** Of wall times. The 31st becomes the end of a shorter month. */
export function shift(wall: number, extent: Extent, count: number): number {
  if (extent === "day" || extent === "week") return wall + count * (extent === "day" ? DAY : 7 * DAY);
  const date = new Date(wall);
  const month = date.getUTCMonth() + count * { month: 1, year: 12, decade: 120 }[extent];
  const nextMonth = Date.UTC(date.getUTCFullYear(), month + 1);
  return Math.min(date.setUTCMonth(month), nextMonth - 1);
}

/** Of wall times. A week starts on Monday, and a decade ends with the given year. */
function startOf(wall: number, extent: Extent): number {
  const [date, midnight] = [new Date(wall), Math.floor(wall / DAY) * DAY];
  if (extent === "day") return midnight;
  if (extent === "week") return midnight - ((date.getUTCDay() + 6) % 7) * DAY;
  if (extent === "month") return Date.UTC(date.getUTCFullYear(), date.getUTCMonth());
  return Date.UTC(date.getUTCFullYear() - (extent === "decade" ? 9 : 0), 0);
}

export function spanAround(wall: number, extent: Extent, zone: string): Span {
  const start = startOf(wall, extent);
  return { start: fromWall(start, zone), end: fromWall(shift(start, extent, 1), zone) };
}

export function endOfPeriod(ts: number, period: Period, zone: string): number {
  const wall = toWall(ts, zone);
  if (period === "hour") return ts + (Math.floor(wall / HOUR) + 1) * HOUR - wall;
  return Math.max(fromWall(shift(startOf(wall, period), period, 1), zone), ts + HOUR);
}

/** The first and the last may be cut short, as the weeks of a year are. */
export function cutInto({ start, end }: Span, period: Period, zone: string): Span[] {
  const parts: Span[] = [];
  for (let from = start; from < end;) {
    const to = Math.min(endOfPeriod(from, period, zone), end);
    parts.push({ start: from, end: to });
    from = to;
  }
  return parts;
}

const NAMES: Record<Period | Extent, Intl.DateTimeFormatOptions> = {
  hour: { weekday: "short", month: "short", day: "numeric", hour: "numeric", minute: "2-digit" },
  day: { weekday: "short", month: "short", day: "numeric", year: "numeric" },
  week: { month: "short", day: "numeric", year: "numeric" },
  month: { month: "long", year: "numeric" },
  year: { year: "numeric" },
  decade: { year: "numeric" },
};

export function nameOf({ start, end }: Span, period: Period | Extent, zone: string): string {
  const format = formatIn(zone, NAMES[period]);
  return period === "week" || period === "decade" ? format.formatRange(start, end - 1) : format.format(start);
}

/** For an axis. */
export function shortNameOf(ts: number, period: Period, extent: Extent, zone: string): string {
  const options: Record<Extent, Intl.DateTimeFormatOptions> = {
    day: { hour: "numeric" },
    week: { weekday: "short" },
    month: { day: "numeric" },
    year: period === "month" ? { month: "short" } : { month: "short", day: "numeric" },
    decade: { year: "numeric" },
  };
  return formatIn(zone, options[extent]).format(ts);
}
