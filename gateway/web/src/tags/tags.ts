import type { Sensor } from "../api/state";

export interface Group {
  /** Empty where the sensors are not grouped. */
  title: string;
  sensors: Sensor[];
}

const collator = new Intl.Collator(undefined, { numeric: true });

/** Each tag's name, with the values in use. */
export function valuesByName(sensors: Iterable<Sensor>): Map<string, Set<string>> {
  const found = new Map<string, Set<string>>();
  for (const sensor of sensors)
    for (const [name, value] of sensor.tags)
      found.set(name, (found.get(name) ?? new Set<string>()).add(value));
  return new Map([...found].sort(([a], [b]) => collator.compare(a, b)));
}

/** In order of value, and then the sensors that lack the tag. */
export function groupBy(name: string, sensors: Sensor[]): Group[] {
  if (!name) return [{ title: "", sensors }];
  const byValue = new Map<string, Sensor[]>();
  for (const sensor of sensors) {
    const value = sensor.tags.get(name) ?? "";
    if (!byValue.get(value)?.push(sensor)) byValue.set(value, [sensor]);
  }
  return [...byValue]
    .sort(([a], [b]) => Number(!a) - Number(!b) || collator.compare(a, b))
    .map(([value, sensors]) => ({ title: value || `No ${name}`, sensors }));
}
