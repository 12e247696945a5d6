import { useState } from "preact/hooks";

import type { SeriesDetails } from "../api/calls";
import { useHub } from "../api/hub";
import { FormDialog } from "../ui/Dialog";
import { FieldGroup } from "../ui/FieldGroup";

const KINDS = [
  ["gauge", "Gauge", "Rises and falls, as temperature or power does. It has an average."],
  ["counter", "Counter", "Only grows, or starts again, as a meter does. It has an increase."],
  ["state", "State", "One of a few values, as a door or a mode is. It has a time in each."],
] as const;

export interface SeriesDialogProps {
  series: SeriesDetails;
  title: string;
  onClose: () => void;
}

export function KindDialog({ series, title, onClose }: SeriesDialogProps) {
  const { client } = useHub();
  const [chosen, setChosen] = useState(series.chosenKind);
  async function save() {
    await client.call("setKind", series.sensorId, series.metric, chosen);
    client.invalidate();
  }
  const judged = series.chosenKind ? "" : ` It now takes this for a ${series.kind}.`;
  const options = [
    [null, "Automatic", `The hub judges by the device, the unit and the values.${judged}`] as const,
    ...KINDS,
  ];
  return (
    <FormDialog title={`Kind of ${title}`} action="Save" onSubmit={save} onClose={onClose}>
      <FieldGroup label="It applies to all history, and changes no reading.">
        {options.map(([kind, name, hint]) => (
          <label key={name} class="checkbox kind-option">
            <input type="radio" name="kind" checked={kind === chosen} onChange={() => setChosen(kind)} />
            <span>
              {name} <small class="muted">{hint}</small>
            </span>
          </label>
        ))}
      </FieldGroup>
    </FormDialog>
  );
}
