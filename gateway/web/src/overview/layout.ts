/** Where each heading and card goes. All lengths are in rem. */

import type { Sensor } from "../api/state";
import type { Group } from "../tags/tags";

export const GAP = 1;
const HEADING_HEIGHT = 2.25;

export interface Cell {
  group: Group;
  /** None for the group's heading. */
  sensor?: Sensor;
  /** Counted from 0. */
  row: number;
  column: number;
  span: number;
}

/** Small groups share a row, or a house of one sensor a room would be a single column. */
function place(groups: Group[], columns: number): Cell[] {
  const cells: Cell[] = [];
  let [top, left, bottom] = [0, 0, 0];
  for (const group of groups) {
    const span = Math.min(group.sensors.length, columns);
    if (left + span > columns) [top, left] = [bottom, 0];
    if (group.title) cells.push({ group, row: top, column: left, span });
    for (const [index, sensor] of group.sensors.entries()) {
      const row = top + (group.title ? 1 : 0) + Math.floor(index / columns);
      cells.push({ group, sensor, row, column: left + (index % columns), span: 1 });
      bottom = row + 1;
    }
    left += span;
  }
  return cells;
}

/** The rows between `from` and `to`, counted from the first of them, and the room that the others take. */
export function layOut(
  groups: Group[],
  columns: number,
  heightOf: (sensor: Sensor) => number,
  [from, to]: [number, number],
) {
  const cells = place(groups, columns);
  const rows: number[] = [];
  for (const { sensor, row } of cells)
    rows[row] = Math.max(rows[row] ?? 0, sensor ? heightOf(sensor) : HEADING_HEIGHT);

  let [first, above, total] = [0, 0, 0];
  const heights: number[] = [];
  for (const height of rows) {
    if (total + height < from) [first, above] = [first + 1, above + height + GAP];
    else if (total < to) heights.push(height);
    total += height + GAP;
  }
  const inSight = cells.filter(({ row }) => row >= first && row < first + heights.length);
  return { cells: inSight.map((cell) => ({ ...cell, row: cell.row - first })), heights, above, total };
}
