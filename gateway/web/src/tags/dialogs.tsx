import { useState } from "preact/hooks";

import { useHub } from "../api/hub";
import type { Sensor } from "../api/state";
import { formatCount } from "../format";
import { navigate } from "../shell/route";
import { FormDialog } from "../ui/Dialog";
import { SelectField, TextField } from "../ui/Field";
import { changesOf, rowsOf, TagFields } from "./TagFields";

interface Props {
  sensors: Sensor[];
  onClose: () => void;
}

const MOST_NAMED = 5;
const SILENCE_CHOICES = [
  ["keep", "As each is now"],
  ["judge", "When the hub judges so"],
  ["after", "After a silence of…"],
] as const;

export function EditSensors({ sensors, onClose, tagsOnly }: Props & { tagsOnly?: boolean }) {
  const { client } = useHub();
  const [before] = useState(() => rowsOf(sensors));
  const [rows, setRows] = useState(before);
  const [choice, setChoice] = useState<(typeof SILENCE_CHOICES)[number][0]>("keep");
  const [silence, setSilence] = useState("");

  function save() {
    const silentAfter = choice === "after" ? secondsIn(silence) : choice === "judge" ? null : undefined;
    return client.call("editSensors", idsOf(sensors), { tags: changesOf(before, rows), silentAfter });
  }

  const title = tagsOnly ? `Tag ${namesOf(sensors)}` : `Edit ${formatCount(sensors.length, "sensor")}`;
  return (
    <FormDialog title={title} action="Save" onSubmit={save} onClose={onClose}>
      {!tagsOnly && <p class="muted">{namesOf(sensors)}</p>}
      <TagFields rows={rows} onChange={setRows} />
      {!tagsOnly && (
        <div class="fields">
          <SelectField label="Offline" options={SILENCE_CHOICES} value={choice} onChange={setChoice} />
          {choice === "after" && (
            <TextField label="Seconds" inputMode="decimal" required value={silence} onChange={setSilence} />
          )}
        </div>
      )}
    </FormDialog>
  );
}

export function DeleteSensors({ sensors, onClose }: Props) {
  const { client } = useHub();
  const [chosen] = useState(sensors); // they leave the list one by one
  return (
    <FormDialog
      title={`Delete ${formatCount(chosen.length, "sensor")}?`}
      action="Delete for good"
      danger
      onSubmit={() => client.call("deleteSensors", idsOf(sensors))}
      onClose={onClose}
    >
      <p class="muted">{namesOf(chosen)}</p>
      <p>All of their history goes too, and cannot be brought back. A sensor returns if it reports again.</p>
    </FormDialog>
  );
}

export function DeclareSensor({ onClose }: Pick<Props, "onClose">) {
  const { client } = useHub();
  const [typedId, setId] = useState("");
  const [label, setLabel] = useState("");
  const [silence, setSilence] = useState("");
  const [rows, setRows] = useState(rowsOf([]));

  async function declare() {
    const id = typedId.trim();
    if (!id) throw new Error("The sensor needs an id.");
    if (client.snapshot.sensors.has(id)) throw new Error(`There is already a sensor “${id}”.`);
    const tags = changesOf([], rows) as Record<string, string>; // there were none to remove
    await client.call("declareSensor", id, label, tags, silence.trim() ? secondsIn(silence) : null);
    navigate({ view: "overview" });
  }

  return (
    <FormDialog title="Declare a sensor" action="Declare" onSubmit={declare} onClose={onClose}>
      <p class="muted">It is listed from now on, and shown as offline if it never reports.</p>
      <TextField
        label="Id"
        hint="As it will report: cellar/freezer, for the topic cellar/freezer/temperature."
        required
        value={typedId}
        onChange={setId}
      />
      <TextField
        label="Label"
        hint="Shown in place of the id."
        maxLength={200}
        value={label}
        onChange={setLabel}
      />
      <TextField
        label="Offline after a silence of"
        hint="In seconds, and somewhat more than the time between its reports. If empty, an hour at first."
        inputMode="decimal"
        value={silence}
        onChange={setSilence}
      />
      <TagFields rows={rows} onChange={setRows} />
    </FormDialog>
  );
}

function secondsIn(text: string): number {
  if (!(Number(text) >= 1)) throw new Error("The silence must be a number of seconds, and at least 1.");
  return Number(text);
}

function idsOf(sensors: Sensor[]): string[] {
  return sensors.map(({ id }) => id);
}

function namesOf(sensors: Sensor[]): string {
  const named = sensors.slice(0, MOST_NAMED).map(({ name }) => name);
  const more = sensors.length - named.length;
  return named.join(", ") + (more > 0 ? ` and ${formatCount(more, "other")}` : "");
}
