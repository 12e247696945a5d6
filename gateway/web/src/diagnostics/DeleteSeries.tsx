import { useState } from "preact/hooks";

import type { Deleted, Secrets, SeriesPattern } from "../api/calls";
import { useCall, useHub, type Loaded } from "../api/hub";
import { formatNumber } from "../format";
import { FormDialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Checkbox, TextField } from "../ui/Field";

interface Props {
  onClose: () => void;
}

const NOT_PREVIEWED = "Wait until the series that would be deleted are shown.";

export function DeleteByPattern({ initial, onClose }: Props & { initial: SeriesPattern }) {
  const { client } = useHub();
  const [sensor, setSensor] = useState(initial.sensor);
  const [metric, setMetric] = useState(initial.metric);
  const [ignore, setIgnore] = useState(true);
  const pattern = [sensor.trim(), metric.trim()] as const;
  const preview = useCall("deleteSeries", [...pattern, false, true]);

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

export function DeleteSecrets({ secrets: { found, more }, onClose }: Props & { secrets: Secrets }) {
  const { client } = useHub();
  const [spared, setSpared] = useState<typeof found>([]);
  const [allow, setAllow] = useState(false);

  async function remove() {
    const spare = spared.map(({ sensorId, metric }) => ({ sensorId, metric }));
    for (const { sensorId, metric } of allow ? spare : []) await client.call("allowSeries", sensorId, metric);
    await client.call("deleteSecrets", false, spare);
  }
  return (
    <FormDialog
      title="Delete stored secrets"
      action="Delete for good"
      danger
      onSubmit={remove}
      onClose={onClose}
    >
      <p>Untick what you want to keep.</p>
      <div class="found-secrets" role="group" aria-label="Series with secrets">
        {found.map((series) => {
          const { sensorId, metric, action, values } = series;
          const count = `${formatNumber(values)} ${values === 1 ? "value" : "values"}`;
          return (
            <Checkbox
              key={JSON.stringify([sensorId, metric])}
              label={`${sensorId} · ${metric}: ${action === "mask" ? `mask ${count}` : `delete the series (${count})`}`}
              value={!spared.includes(series)}
              onChange={(goes) =>
                setSpared(goes ? spared.filter((each) => each !== series) : [...spared, series])
              }
            />
          );
        })}
      </div>
      {more > 0 && <p>Another {formatNumber(more)} will be shown after these.</p>}
      {spared.length > 0 && (
        <Checkbox label="What I keep is no secret: store it from now on" value={allow} onChange={setAllow} />
      )}
      <p>
        Secrets stay in backups, exports, damaged files that were set aside, and sensor ids. So change the
        codes too. Earlier deletions can no longer be undone.
      </p>
    </FormDialog>
  );
}

function Preview({ preview: { data, error } }: { preview: Loaded<Deleted> }) {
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
