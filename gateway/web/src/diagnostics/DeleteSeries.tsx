import { useState } from "preact/hooks";

import { useCall, useHub, type Loaded } from "../api/hub";
import { formatNumber } from "../format";
import { FormDialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Checkbox, TextField } from "../ui/Field";
import type { FoundSeries, SeriesPattern } from "./answers";

interface Props {
  onClose: () => void;
}

const NOT_PREVIEWED = "Wait until the series that would be deleted are shown.";

export function DeleteByPattern({ initial, onClose }: Props & { initial: SeriesPattern }) {
  const { client } = useHub();
  const [sensor, setSensor] = useState(initial.sensor);
  const [metric, setMetric] = useState(initial.metric);
  const [ignore, setIgnore] = useState(true);
  const pattern = [sensor.trim(), metric.trim()];
  const preview = useCall<FoundSeries>("deleteSeries", [...pattern, false, true]);

  async function remove() {
    if (!preview.data) throw new Error(NOT_PREVIEWED);
    await client.call("deleteSeries", ...pattern, ignore);
  }
  return (
    <FormDialog title="Delete series" action="Delete for good" danger onSubmit={remove} onClose={onClose}>
      <TextField
        label="Sensors"
        hint="An id, or a pattern such as replies/# or probe-*."
        required
        value={sensor}
        onChange={setSensor}
      />
      <TextField
        label="Metrics"
        hint="* is any text, ? is one character, and [0-9] is a digit."
        required
        value={metric}
        onChange={setMetric}
      />
      <Checkbox label="Store nothing that matches from now on" value={ignore} onChange={setIgnore} />
      {pattern.every(Boolean) && <Preview preview={preview} />}
    </FormDialog>
  );
}

export function DeleteSecrets({ preview, onClose }: Props & { preview: Loaded<FoundSeries> }) {
  const { client } = useHub();
  return (
    <FormDialog
      title="Delete stored secrets"
      action="Delete for good"
      danger
      onSubmit={() => client.call("deleteSecrets")}
      onClose={onClose}
    >
      <Preview preview={preview} />
      <p>Backups and exports that you have made still hold them, so change the codes too.</p>
    </FormDialog>
  );
}

function Preview({ preview: { data, error } }: { preview: Loaded<FoundSeries> }) {
  if (!data) return <ErrorNotice error={error} />;
  if (data.series === 0) return <p role="status">No stored series matches.</p>;
  const more = data.series - data.examples.length;
  return (
    <div role="status">
      <p>This deletes {formatNumber(data.series)} series, with all history:</p>
      <ul class="found-series">
        {data.examples.map(([sensorId, metric]) => (
          <li key={JSON.stringify([sensorId, metric])}>
            <code>{sensorId}</code> · <code>{metric}</code>
          </li>
        ))}
        {more > 0 && <li>and {formatNumber(more)} more</li>}
      </ul>
    </div>
  );
}
