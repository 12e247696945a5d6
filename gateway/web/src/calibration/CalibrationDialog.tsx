import "./calibration.css";

import { useState } from "preact/hooks";

import type { SeriesCalibration } from "../api/calls";
import { useCall, useHub } from "../api/hub";
import { formatValue } from "../format";
import { Dialog, FormDialog } from "../ui/Dialog";
import { ErrorNotice } from "../ui/ErrorNotice";
import { SelectField, TextField } from "../ui/Field";

interface Props {
  sensorId: string;
  metric: string;
  onClose: () => void;
}

export function CalibrationDialog(props: Props) {
  const { data, error } = useCall("getCalibration", [props.sensorId, props.metric]);
  const title = `Unit and calibration of ${props.metric}`;
  if (data) return <Form {...props} title={title} saved={data} />;
  if (!error) return null;
  return (
    <Dialog title={title} onClose={props.onClose}>
      <ErrorNotice error={error} />
    </Dialog>
  );
}

function Form({
  sensorId,
  metric,
  title,
  saved,
  onClose,
}: Props & { title: string; saved: SeriesCalibration }) {
  const { client } = useHub();
  const asSent = { measured: saved.deviceUnit ?? "", shown: "", scale: "1", offset: "0" };
  const [draft, setDraft] = useState({
    measured: saved.measuredUnit ?? "",
    shown: saved.unit === saved.measuredUnit ? "" : (saved.unit ?? ""),
    scale: String(saved.scale),
    offset: String(saved.offset),
  });
  const measured = draft.measured.trim() || asSent.measured;
  const [scale, offset] = [readNumber(draft.scale, 1), readNumber(draft.offset, 0)];
  const choices = useCall("listConversions", [measured]).data ?? [];
  const units = new Set([...choices.map(({ unit }) => unit), draft.shown].filter(Boolean));
  const conversion = draft.shown ? choices.find(({ unit }) => unit === draft.shown) : { scale: 1, offset: 0 };

  async function save() {
    if (!Number.isFinite(scale) || !Number.isFinite(offset)) {
      throw new Error("The scale and the offset must be numbers.");
    }
    await client.call("setCalibration", sensorId, metric, scale, offset);
    if (measured !== (saved.measuredUnit ?? "")) {
      await client.call("setUnit", sensorId, metric, measured === asSent.measured ? null : measured, false);
    }
    if (measured) await client.call("setUnit", sensorId, metric, draft.shown || measured);
    client.invalidate();
  }

  const sent = saved.uncalibrated;
  const result =
    typeof sent === "number" && conversion
      ? (sent * scale + offset) * conversion.scale + conversion.offset
      : NaN;
  return (
    <FormDialog title={title} action="Save" onSubmit={save} onClose={onClose}>
      <div class="fields calibration">
        <TextField
          label="Measured in"
          hint={
            saved.deviceUnit ? `Change it only if ${saved.deviceUnit} is wrong.` : "The device names no unit."
          }
          maxLength={32}
          placeholder={asSent.measured}
          value={draft.measured}
          onChange={(typed) => setDraft({ ...draft, measured: typed, shown: "" })}
        />
        <SelectField
          label="Show in"
          hint="Alert rules keep their meaning."
          options={[["", measured || "No unit"], ...[...units].map((unit) => [unit, unit] as const)]}
          value={draft.shown}
          onChange={(shown) => setDraft({ ...draft, shown })}
        />
        <TextField
          label="Multiply by"
          value={draft.scale}
          onChange={(typed) => setDraft({ ...draft, scale: typed })}
        />
        <TextField
          label={measured ? `Then add, in ${measured}` : "Then add"}
          value={draft.offset}
          onChange={(typed) => setDraft({ ...draft, offset: typed })}
        />
      </div>
      {typeof sent === "number" && (
        <output class="calibration-preview">
          The latest reading, <b>{formatValue(sent, saved.deviceUnit)}</b>, shows as{" "}
          <b>{Number.isFinite(result) ? formatValue(withoutNoise(result), draft.shown || measured) : "…"}</b>
        </output>
      )}
      <div class="row calibration-reset">
        <small class="muted">It applies to all history. What the device sent is kept.</small>
        <button type="button" class="link" onClick={() => setDraft(asSent)}>
          Reset
        </button>
      </div>
    </FormDialog>
  );
}

/** With a decimal point or comma. */
function readNumber(text: string, ifEmpty: number): number {
  return text.trim() ? Number(text.replace(",", ".").replace("−", "-")) : ifEmpty;
}

/** Or 32 °F would be 4E-13 °C. */
function withoutNoise(value: number): number {
  return Number(value.toFixed(10));
}
