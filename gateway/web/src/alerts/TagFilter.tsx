import { useState } from "preact/hooks";

import type { Sensor } from "../api/state";
import { SelectField } from "../ui/Field";
import type { Bound } from "./draft";

/** One choice for each tag that a sensor or the rule has. Nothing, in a hub with no tags. */
export function TagFilter({
  sensors,
  value,
  onChange,
}: Bound<Record<string, string>> & { sensors: Sensor[] }) {
  const [startsOpen] = useState(Object.keys(value).length > 0);
  const chosen = new Map(Object.entries(value));
  const known = new Map<string, Set<string>>();
  for (const tags of [chosen, ...sensors.map((sensor) => sensor.tags)]) {
    for (const [name, text] of tags) known.set(name, (known.get(name) ?? new Set()).add(text));
  }
  if (known.size === 0) return null;

  const choose = (name: string, text: string) =>
    onChange(Object.fromEntries([...new Map(chosen).set(name, text)].filter(([, each]) => each)));
  return (
    <details class="tag-filter" open={startsOpen}>
      <summary>Only sensors with certain tags</summary>
      <div class="fields">
        {[...known.keys()].sort().map((name) => (
          <SelectField
            key={name}
            label={name}
            options={[
              ["", "Any"],
              ...[...(known.get(name) ?? [])].sort().map((text) => [text, text] as const),
            ]}
            value={chosen.get(name) ?? ""}
            onChange={(text) => choose(name, text)}
          />
        ))}
      </div>
    </details>
  );
}
