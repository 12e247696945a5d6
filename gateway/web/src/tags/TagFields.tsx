import { useState } from "preact/hooks";

import { useHub } from "../api/hub";
import type { Sensor } from "../api/state";
import { TextField } from "../ui/Field";
import { FieldGroup } from "../ui/FieldGroup";
import { Icon, IconButton } from "../ui/Icon";
import { valuesByName } from "./tags";

export interface TagRow {
  name: string;
  value: string;
  /** The sensors have different values, which an empty one leaves as they are. */
  isMixed?: boolean;
}

const LONGEST = 100;

/** Starts from the tags that the sensors have. */
export function rowsOf(sensors: Sensor[]): TagRow[] {
  const rows = [...valuesByName(sensors)].map(([name, [first = ""]]) =>
    sensors.every(({ tags }) => tags.get(name) === first)
      ? { name, value: first }
      : { name, value: "", isMixed: true },
  );
  return rows.length > 0 ? rows : [{ name: "room", value: "" }];
}

/** Only what was changed, so that the other tags still follow discovery. Null removes a tag. */
export function changesOf(before: TagRow[], rows: TagRow[]): Record<string, string | null> {
  const changes = new Map<string, string | null>(before.map(({ name }) => [name, null]));
  const seen = new Set<string>();
  for (const row of rows) {
    const [name, value] = [row.name.trim(), row.value.trim()];
    if (!name && !value) continue;
    if (!name) throw new Error(`The tag “${value}” needs a name, such as room.`);
    if (seen.has(name)) throw new Error(`The tag “${name}” is there twice.`);
    seen.add(name);
    if (before.some((old) => old.name === name && old.value === value)) changes.delete(name);
    else if (value) changes.set(name, value);
  }
  return Object.fromEntries(changes);
}

export function TagFields({ rows, onChange }: { rows: TagRow[]; onChange: (rows: TagRow[]) => void }) {
  const { client } = useHub();
  const [inUse] = useState(() => valuesByName(client.snapshot.sensors.values()));
  const names = [...new Set(["room", "site", ...inUse.keys()])];
  const change = (row: TagRow, to: Partial<TagRow>) =>
    onChange(rows.map((each) => (each === row ? { ...row, ...to } : each)));
  return (
    <FieldGroup label="Tags">
      {rows.map((row, index) => (
        <div key={index} class="tag-row">
          <TextField
            label={`Name of tag ${index + 1}`}
            placeholder="Name"
            maxLength={LONGEST}
            suggestions={names}
            readOnly={row.isMixed}
            value={row.name}
            onChange={(name) => change(row, { name })}
          />
          <TextField
            label={`Value of ${row.name || `tag ${index + 1}`}`}
            placeholder={row.isMixed ? "Varies" : "Value"}
            maxLength={LONGEST}
            suggestions={[...(inUse.get(row.name) ?? [])].slice(0, 100)}
            value={row.value}
            onChange={(value) => change(row, { value })}
          />
          <IconButton
            icon="trash"
            label={`Remove ${row.name || `tag ${index + 1}`}`}
            onClick={() => onChange(rows.filter((each) => each !== row))}
          />
        </div>
      ))}
      <div>
        <button type="button" class="small" onClick={() => onChange([...rows, { name: "", value: "" }])}>
          <Icon name="plus" /> Add a tag
        </button>
      </div>
    </FieldGroup>
  );
}
