import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";

import type { Metric } from "../api/state";
import type { Sample } from "../charts/history";
import { hasSpark, type SparkLoader, type Sparks } from "./sparks";

export const SparkContext = createContext<SparkLoader | null>(null);

export function useSparks(sensorId: string, metrics: Metric[]): Sparks | undefined {
  const loader = useContext(SparkContext);
  const [sparks, show] = useState(() => loader?.cached(sensorId));
  const names = JSON.stringify(metrics.filter(hasSpark).map((metric) => metric.name));
  useEffect(
    () => loader?.watch({ sensorId, metrics: JSON.parse(names) as string[], show }),
    [loader, sensorId, names],
  );
  return sparks;
}

/** The shape of the last hour, ending in the latest value. */
export function Sparkline({ samples = [], latest }: { samples?: Sample[]; latest: Metric }) {
  const points = [...samples.filter(({ ts }) => ts < latest.ts), latest].flatMap(({ ts, value }) =>
    typeof value === "number" ? [{ ts, value }] : [],
  );
  const start = points[0]?.ts ?? latest.ts;
  if (start === latest.ts || !hasSpark(latest)) return null;
  const values = points.map(({ value }) => value);
  const [min, max] = [Math.min(...values), Math.max(...values)];
  // On and off have nothing in between.
  const isSwitch = !latest.unit && min >= 0 && max <= 1 && Number.isInteger(latest.value);
  const held = points.flatMap((point, i) => [{ ...point, value: values[i - 1] ?? point.value }, point]);
  const path = (isSwitch ? held : points).map(({ ts, value }) => {
    const height = max > min ? (value - min) / (max - min) : 0.5;
    return `${((100 * (ts - start)) / (latest.ts - start)).toFixed(1)},${(19 - 18 * height).toFixed(1)}`;
  });
  return (
    <svg class="spark" viewBox="0 0 100 20" preserveAspectRatio="none" aria-hidden="true">
      <polyline points={path.join(" ")} />
    </svg>
  );
}
