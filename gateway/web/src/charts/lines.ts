/** Numbers as lines, each with a min-max band where it is rolled up. A second unit gets the right axis. */

import uPlot from "uplot";

import { axisStyle, colorVariable, themed, timeAxis } from "./look";
import type { Drawing } from "./Plot";
import { breaksAfter, type Trace } from "./traces";

export const AXIS_WIDTH = 52;

const ON_THE_RIGHT: object = { side: 1, grid: { show: false } }; // uPlot's enum of sides exists only as a type
const plain = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 8 });
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 5 });

export function unitsOf(traces: Trace[]): (string | null)[] {
  return [...new Set(traces.map((trace) => trace.unit))];
}

export function drawLines(traces: Trace[], height: number): Drawing {
  const units = unitsOf(traces);
  const scaleOf = (unit: string | null) => `y${units.indexOf(unit)}`;
  const colors = (trace: Trace) => themed(colorVariable(trace.color));
  return {
    shape: JSON.stringify(traces.map(({ color, unit, step }) => [color, unit, step > 0])),
    height,
    data: uPlot.join(traces.map(toColumns)),
    options: () => ({
      axes: [
        timeAxis(),
        ...units.map((unit, index): uPlot.Axis => ({
          ...axisStyle(),
          ...(index > 0 && ON_THE_RIGHT),
          scale: scaleOf(unit),
          size: AXIS_WIDTH,
          space: 28,
          values: (_plot, ticks) =>
            ticks.map((tick) => (Math.abs(tick) < 1e5 ? plain : compact).format(tick || 0)),
        })),
      ],
      series: [
        {},
        ...traces.flatMap((trace): uPlot.Series[] => {
          const [scale, stroke] = [scaleOf(trace.unit), colors(trace)];
          const edge = { scale, show: trace.step > 0, width: 0, points: { show: false } };
          return [
            { scale, stroke, width: 1.5, points: { size: 4, fill: stroke, space: 12, filter: dots } },
            edge,
            edge,
          ];
        }),
      ],
      bands: traces.map((trace, index) => ({
        series: [3 * index + 3, 3 * index + 2],
        fill: `${colors(trace)}33`,
      })),
    }),
  };
}

/** Times, means, mins and maxes. A null breaks the line, unlike the undefined that joining fills in. */
function toColumns(trace: Trace): uPlot.AlignedData {
  const rows = trace.samples.flatMap(({ ts, value, min, max }, index) => {
    const middle = ts + trace.step / 2;
    const row = [middle, Number(value), min ?? null, max ?? null];
    const isLast = index === trace.samples.length - 1;
    return breaksAfter(trace, index) && !isLast ? [row, [middle + 1, null, null, null]] : [row];
  });
  return [0, 1, 2, 3].map((column) => rows.map((row) => row[column])) as uPlot.AlignedData;
}

/** Where dots are too dense to show, a reading between two gaps still needs one: it has no line. */
function dots(plot: uPlot, series: number, showAll: boolean): number[] | null {
  if (showAll) return null;
  const own = Array.from(plot.data[series] ?? [], (value, index) => ({ value, index })).filter(
    ({ value }) => value !== undefined,
  );
  return own
    .filter(({ value }, i) => value !== null && own[i - 1]?.value == null && own[i + 1]?.value == null)
    .map(({ index }) => index);
}
