/** What opens the dialogs, which are loaded only then. */

import "./tags.css";

import { useState } from "preact/hooks";

import { useHub } from "../api/hub";
import type { Sensor } from "../api/state";
import { formatNumber } from "../format";
import { Link } from "../ui/Link";
import { onDemand } from "../ui/onDemand";

const EditSensors = onDemand(async () => (await import("./dialogs")).EditSensors);
const DeleteSensors = onDemand(async () => (await import("./dialogs")).DeleteSensors);
const DeclareSensor = onDemand(async () => (await import("./dialogs")).DeclareSensor);

/** Each leads to the sensors that share it. */
export function TagList({ sensor }: { sensor: Sensor }) {
  const { isAdmin } = useHub();
  const [isOpen, setOpen] = useState(false);
  if (!isAdmin && sensor.tags.size === 0) return null;
  return (
    <div class="row tag-list">
      {[...sensor.tags].map(([name, value]) => (
        <Link key={name} class="tag clipped" to={{ view: "overview", group: name, q: value }}>
          {name} <b>{value}</b>
        </Link>
      ))}
      {isAdmin && (
        <button class="link" onClick={() => setOpen(true)}>
          {sensor.tags.size > 0 ? "Change tags" : "Give it a room or other tags"}
        </button>
      )}

      {isOpen && <EditSensors sensors={[sensor]} tagsOnly onClose={() => setOpen(false)} />}
    </div>
  );
}

export function DeclareButton() {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button onClick={() => setOpen(true)}>Declare a sensor</button>
      {isOpen && <DeclareSensor onClose={() => setOpen(false)} />}
    </>
  );
}

interface BarProps {
  sensors: Sensor[];
  onSelectAll: () => void;
  onDone: () => void;
}

export function SelectionBar({ sensors, onSelectAll, onDone }: BarProps) {
  const [dialog, setDialog] = useState<"edit" | "delete" | null>(null);
  const close = () => setDialog(null);
  return (
    <section class="selection-bar row panel" aria-label="Selection">
      <b role="status">{formatNumber(sensors.length)} selected</b>
      <button class="link" onClick={onSelectAll}>
        Select all shown
      </button>
      <div class="row">
        <button class="primary" disabled={sensors.length === 0} onClick={() => setDialog("edit")}>
          Edit
        </button>
        <button class="danger" disabled={sensors.length === 0} onClick={() => setDialog("delete")}>
          Delete
        </button>
        <button onClick={onDone}>Done</button>
      </div>

      {dialog === "edit" && <EditSensors sensors={sensors} onClose={close} />}
      {dialog === "delete" && <DeleteSensors sensors={sensors} onClose={close} />}
    </section>
  );
}
