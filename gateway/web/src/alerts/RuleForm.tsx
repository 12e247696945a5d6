import { useState } from "preact/hooks";

import type { ListedRule } from "../api/calls";
import { useCall, useHub } from "../api/hub";
import { FormDialog } from "../ui/Dialog";
import { Checkbox, SelectField, TextField } from "../ui/Field";
import { FieldGroup } from "../ui/FieldGroup";
import { ActionFields } from "./ActionFields";
import { argumentsOf, draftOf, hasLimit, readNumber, SECONDS_IN, type Draft, type TimeUnit } from "./draft";
import { describeRecovery } from "./rules";
import { SensorFields } from "./SensorFields";

const CONDITIONS = [
  ["above", "goes above"],
  ["below", "goes below"],
  ["equals", "is exactly"],
  ["silent", "stops reporting"],
] as const;

const UNITS = (Object.keys(SECONDS_IN) as TimeUnit[]).reverse().map((unit) => [unit, unit] as const);

interface Props {
  /** Absent for a new rule. */
  rule?: ListedRule;
  onSaved: () => void;
  onClose: () => void;
}

export function RuleForm({ rule, onSaved, onClose }: Props) {
  const { client } = useHub();
  const [draft, setDraft] = useState(() => draftOf(rule));
  const bind = <Key extends keyof Draft>(key: Key) => ({
    value: draft[key],
    onChange: (value: Draft[Key]) => setDraft((before) => ({ ...before, [key]: value })),
  });
  const { condition } = draft;
  const isSilence = condition === "silent";
  const recovery = describeRecovery({
    condition,
    threshold: readNumber(draft.threshold) || 0,
    hysteresis: readNumber(draft.hysteresis),
  });

  async function save() {
    const name = draft.name.trim();
    // The hub would replace that rule without a word.
    if (!rule && (await client.call("listAlertRules")).some((other) => other.name === name)) {
      throw new Error(`There is already a rule named “${name}”.`);
    }
    await client.call("setAlertRule", ...argumentsOf(draft, rule));
    onSaved();
  }

  return (
    <FormDialog
      title={rule ? `Edit “${rule.name}”` : "New rule"}
      action="Save rule"
      onSubmit={save}
      onClose={onClose}
    >
      {!rule && (
        <TextField label="Name" placeholder="Freezer too warm" required maxLength={100} {...bind("name")} />
      )}
      <SensorFields sensor={bind("sensor")} metric={bind("metric")} isSilence={isSilence} />
      <div class="fields">
        <SelectField label="Alert when it" options={CONDITIONS} {...bind("condition")} />
        {hasLimit(condition) && <TextField label="Limit" required {...bind("threshold")} />}
        {condition === "equals" && (
          <TextField label="Value" placeholder="on, open or 3" required {...bind("threshold")} />
        )}
      </div>
      <div class="fields">
        <TextField
          label="For at least"
          hint={!isSilence && "Leave empty to alert at once."}
          inputMode="decimal"
          required={isSilence}
          {...bind("hold")}
        />
        <SelectField label="Unit of time" options={UNITS} {...bind("holdUnit")} />
      </div>
      {hasLimit(condition) && (
        <TextField
          label="Margin before it resolves"
          hint={
            recovery
              ? `${recovery}.`
              : "Optional. Keeps a value that hovers at the limit from alerting again and again."
          }
          inputMode="decimal"
          {...bind("hysteresis")}
        />
      )}
      <NotifyFields {...bind("notify")} />
      <FieldGroup label="Take action">
        <div class="rule-actions stack">
          <ActionFields when="fires" {...bind("onFire")} />
          <ActionFields when="resolves" {...bind("onResolve")} />
        </div>
      </FieldGroup>
    </FormDialog>
  );
}

function NotifyFields({ value, onChange }: { value: string[]; onChange: (names: string[]) => void }) {
  const { data } = useCall("listDestinations", []);
  return (
    <FieldGroup label="Notify">
      {data?.length === 0 && (
        <small class="muted">
          There are no destinations yet, so the alert will show only in the dashboard.
        </small>
      )}
      {data?.map(({ name }) => (
        <Checkbox
          key={name}
          label={name}
          value={value.includes(name)}
          onChange={(isOn) => onChange(isOn ? [...value, name] : value.filter((other) => other !== name))}
        />
      ))}
    </FieldGroup>
  );
}
