/** What the statistics page shows, and how the address spells it. */

import type { Place } from "../shell/route";
import { EXTENT_NAMES, EXTENTS, type Period } from "./calendar";
import { MEASURE_NAMES, type Measure } from "./measures";
import type { Query } from "./report";

export interface Choice extends Omit<Query, "series"> {
  period: Period;
  withPreviousBars: boolean;
  measure: Measure | null;
}

export function readChoice(route: URLSearchParams): Choice {
  const extent = EXTENT_NAMES.find((name) => name === route.get("period")) ?? "month";
  const { periods } = EXTENTS[extent];
  const wall = Date.parse(`${route.get("date")}T00:00Z`);
  return {
    extent,
    period: periods.find((name) => name === route.get("by")) ?? periods[0],
    wall: wall >= Date.UTC(1990, 0) && wall < Date.UTC(2200, 0) ? wall : undefined,
    withPreviousBars: route.get("compare") !== "no",
    measure: MEASURE_NAMES.find((name) => name === route.get("show")) ?? null,
  };
}

export function placeOfDate(wall: number | undefined): Place {
  return { date: wall === undefined ? null : new Date(wall).toISOString().slice(0, 10) };
}
