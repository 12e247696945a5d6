/**
 * The hub's state, and the sorted lists that views draw from it.
 *
 * Devices choose the keys, `__proto__` and `constructor` included, so the objects on the wire are only ever
 * iterated, never indexed. Each frame holds everything; a sensor that did not change keeps its identity,
 * which lets a view skip it.
 */

import { decimalsOf } from "../format";

export type Presence = "online" | "offline" | "unknown";

interface Latest {
  value: number | string;
  unit: string | null;
  ts: number;
}

interface SensorState {
  presence: Presence;
  lastSeen: number;
  metrics: Record<string, Latest>;
  clockOff?: boolean;
}

export interface HubState {
  sensors: Record<string, SensorState>;
}

export interface Metric extends Latest {
  name: string;
  /** The most seen so far, so that 21.5 is followed by 22.0 and the digits stay in place. */
  decimals: number;
}

export interface Sensor extends Omit<SensorState, "metrics"> {
  id: string;
  metrics: Metric[];
}

const collator = new Intl.Collator(undefined, { numeric: true }); // room-2 before room-10

export function readSensors(state: HubState, previous: readonly Sensor[]): Sensor[] {
  const added = new Map(Object.entries(state.sensors));
  // Known sensors first and in their old order, which leaves the sort almost nothing to do.
  const sensors = previous.flatMap((before) => {
    const sensor = added.get(before.id);
    added.delete(before.id);
    return sensor ? [readSensor(before.id, sensor, before)] : [];
  });
  for (const [id, sensor] of added) sensors.push(readSensor(id, sensor));
  return sensors.sort((a, b) => collator.compare(a.id, b.id));
}

function readSensor(id: string, sensor: SensorState, before?: Sensor): Sensor {
  const known = new Map(before?.metrics.map((metric) => [metric.name, metric]));
  const metrics = Object.entries(sensor.metrics).map(([name, m]) => readMetric(name, m, known.get(name)));
  const isUnchanged =
    before?.presence === sensor.presence &&
    before.lastSeen === sensor.lastSeen &&
    before.clockOff === sensor.clockOff &&
    metrics.length === known.size &&
    metrics.every((metric) => metric === known.get(metric.name));
  if (isUnchanged) return before;
  return { ...sensor, id, metrics: metrics.sort((a, b) => collator.compare(a.name, b.name)) };
}

function readMetric(name: string, latest: Latest, before?: Metric): Metric {
  if (before?.ts === latest.ts && before.value === latest.value && before.unit === latest.unit) return before;
  const decimals = typeof latest.value === "number" ? decimalsOf(latest.value) : 0;
  return { ...latest, name, decimals: Math.max(decimals, before?.decimals ?? 0) };
}
