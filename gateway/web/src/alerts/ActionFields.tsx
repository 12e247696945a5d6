import { Checkbox, TextField } from "../ui/Field";
import { TextAreaField } from "../ui/TextAreaField";
import type { Action } from "./rules";

interface Props {
  when: "fires" | "resolves";
  value: Action | null;
  onChange: (action: Action | null) => void;
}

/** The MQTT message that a rule may publish. */
export function ActionFields({ when, value, onChange }: Props) {
  return (
    <>
      <Checkbox
        label={`Publish an MQTT message when it ${when}`}
        value={value !== null}
        onChange={(isOn) => onChange(isOn ? { topic: "", payload: "", retain: false } : null)}
      />
      {value && (
        <div class="rule-action stack" role="group" aria-label={`Message when it ${when}`}>
          <TextField
            label="Topic"
            hint="{sensorId} stands for the sensor, as in {sensorId}/fan/set."
            required
            value={value.topic}
            onChange={(topic) => onChange({ ...value, topic })}
          />
          {value.payload !== null && (
            <TextAreaField
              label="Message"
              rows={1}
              value={value.payload}
              onChange={(payload) => onChange({ ...value, payload })}
            />
          )}
          <Checkbox
            label="Send the alert’s details as JSON instead"
            value={value.payload === null}
            onChange={(isOn) => onChange({ ...value, payload: isOn ? null : "" })}
          />
          <Checkbox
            label="Retain it, for devices that connect later"
            value={value.retain}
            onChange={(retain) => onChange({ ...value, retain })}
          />
        </div>
      )}
    </>
  );
}
