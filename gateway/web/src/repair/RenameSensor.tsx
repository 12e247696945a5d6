import "./repair.css";

import { useEffect, useState } from "preact/hooks";

import type { MovedMetric } from "../api/calls";
import { useCall, useHub, useLive } from "../api/hub";
import type { Sensor } from "../api/state";
import { adjust } from "../shell/route";
import { FormDialog } from "../ui/Dialog";
import { Checkbox, TextField } from "../ui/Field";

const MOST_SUGGESTIONS = 50;
const MOST_METRICS_SHOWN = 12;

export function RenameSensor({ sensor, onClose }: { sensor: Sensor; onClose: () => void }) {
  const { client } = useHub();
  const [typed, setTyped] = useState("");
  const [confirmed, setConfirmed] = useState<string | null>(null);
  const newId = typed.trim();
  const sensors = useLive((hub) => hub.sensors);
  const isMerge = newId !== sensor.id && sensors.has(newId);
  const others = [...sensors.keys()].filter((id) => id !== sensor.id && id.includes(newId));

  async function rename() {
    if (!newId) throw new Error("Give the new id.");
    if (isMerge && confirmed !== newId) throw new Error("Tick the box to merge the two sensors.");
    await client.call("renameSensor", sensor.id, newId);
    adjust({ id: newId }, { replace: true });
  }
  return (
    <FormDialog
      title={`Rename or merge ${sensor.id}`}
      action={isMerge ? "Merge" : "Rename"}
      danger={isMerge}
      onSubmit={rename}
      onClose={onClose}
    >
      <FormerIds sensorId={sensor.id} />
      <TextField
        label="New id"
        hint="To merge this sensor into its replacement, give that one’s id."
        required
        maxLength={512}
        suggestions={others.slice(0, MOST_SUGGESTIONS)}
        value={typed}
        onChange={setTyped}
      />
      {newId && <Preview sensorId={sensor.id} newId={newId} />}
      <p>History, rules, formulas and tiles follow, and so does whatever is still sent as “{sensor.id}”.</p>
      {isMerge && (
        <Checkbox
          label="Merge them. This cannot be undone."
          value={confirmed === newId}
          onChange={(isOn) => setConfirmed(isOn ? newId : null)}
        />
      )}
    </FormDialog>
  );
}

/** On the page of an id that no sensor has: goes on to the sensor that it has become, if any. */
export function FollowRename({ sensorId }: { sensorId: string }) {
  const formerIds = new Map(Object.entries(useCall("listFormerIds", []).data ?? {}));
  const id = formerIds.get(sensorId);
  useEffect(() => {
    if (id) adjust({ id }, { replace: true });
  }, [id]);
  return null;
}

function Preview({ sensorId, newId }: { sensorId: string; newId: string }) {
  const { data, error } = useCall("renameSensor", [sensorId, newId, true]);
  if (!data) return error ? <p class="error">{error}</p> : null;
  const more = data.metrics.length - MOST_METRICS_SHOWN;
  return (
    <>
      {data.isMerge && (
        <ul class="merge-preview" aria-label="What becomes of each metric">
          {data.metrics.slice(0, MOST_METRICS_SHOWN).map((each) => (
            <li key={each.metric}>
              <strong>{each.metric}</strong> {fateOf(each)}
            </li>
          ))}
          {more > 0 && <li>and {more} more</li>}
        </ul>
      )}
      {data.warnings.map((warning) => (
        <p key={warning} class="error">
          {warning}
        </p>
      ))}
    </>
  );
}

function fateOf({ metric, newMetric, isMerged, unit, newUnit }: MovedMetric): string {
  if (metric !== newMetric) return `measures something else there, and becomes “${newMetric}”`;
  if (!isMerged) return "is added";
  return unit && unit !== newUnit ? `is merged, and converted from ${unit} to ${newUnit}` : "is merged";
}

function FormerIds({ sensorId }: { sensorId: string }) {
  const formerIds = Object.entries(useCall("listFormerIds", []).data ?? {});
  const own = formerIds.filter(([, id]) => id === sensorId).map(([former]) => `“${former}”`);
  return own.length > 0 ? <p class="muted">It was earlier called {own.join(", ")}.</p> : null;
}
