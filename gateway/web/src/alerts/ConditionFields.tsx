import { useCall, useLive } from "../api/hub";
import { metricOf } from "../api/state";
import { SelectField, TextField } from "../ui/Field";
import {
  hasMargin,
  readNumber,
  SECONDS_IN,
  type Bind,
  type Bound,
  type Draft,
  type TimeDraft,
  type TimeUnit,
} from "./draft";
import { describeRecovery, isChange, isTotal } from "./rules";

const CONDITIONS = [
  ["above", "goes above"],
  ["below", "goes below"],
  ["equals", "is exactly"],
  ["rises", "rises quickly"],
  ["falls", "falls quickly"],
  ["total", "uses too much"],
  ["cost", "costs too much"],
  ["duration", "is on for too long"],
  ["silent", "stops reporting"],
] as const;

const PERIODS = [
  ["hour", "this hour"],
  ["day", "today"],
  ["week", "this week"],
  ["month", "this month"],
  ["year", "this year"],
] as const;

const UNITS = (Object.keys(SECONDS_IN) as TimeUnit[]).reverse().map((unit) => [unit, unit] as const);

interface Props {
  draft: Draft;
  bind: Bind;
  /** Null if the numbers are in each sensor's own unit. */
  ruleUnit: string | null;
}

export function ConditionFields({ draft, bind, ruleUnit }: Props) {
  const { condition } = draft;
  const isSilence = condition === "silent";
  const ownUnit = useLive((hub) => {
    const sensor = hub.sensors.get(draft.sensor);
    return sensor && metricOf(sensor, draft.metric)?.unit;
  });
  const unit = ruleUnit ?? ownUnit;
  const recovery = describeRecovery({
    condition,
    threshold: readNumber(draft.threshold) || 0,
    hysteresis: readNumber(draft.hysteresis),
  });
  return (
    <>
      <div class="fields">
        <SelectField label="Alert when it" options={CONDITIONS} {...bind("condition")} />
        {(condition === "above" || condition === "below") && (
          <TextField label="Limit" hint={unit && `In ${unit}.`} required {...bind("threshold")} />
        )}
        {condition === "equals" && (
          <TextField label="Value" placeholder="on, open or 3" required {...bind("threshold")} />
        )}
        {isChange(condition) && (
          <TextField
            label="By more than"
            hint={unit && `In ${unit}.`}
            inputMode="decimal"
            required
            {...bind("threshold")}
          />
        )}
        {isTotal(condition) && <SelectField label="Period" options={PERIODS} {...bind("period")} />}
      </div>
      {isChange(condition) && (
        <TimeFields label="Within" unitLabel="Unit of that time" required {...bind("within")} />
      )}
      {isTotal(condition) && <TotalFields draft={draft} bind={bind} ruleUnit={unit ?? null} />}
      <TimeFields
        label={isChange(condition) || isTotal(condition) ? "Wait before alerting" : "For at least"}
        unitLabel="Unit of time"
        hint={isSilence ? undefined : "Leave empty to alert at once."}
        required={isSilence}
        {...bind("hold")}
      />
      {hasMargin(condition) && (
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
    </>
  );
}

function TotalFields({ draft: { condition, period }, bind, ruleUnit }: Props) {
  const { data: zone } = useCall("getTimezone", []);
  const ends = `Resolves when the next ${period} begins${zone ? `, in the zone ${zone}` : ""}.`;
  if (condition === "duration") {
    return (
      <>
        <TimeFields label="More than, in all" unitLabel="Unit of that time" required {...bind("duration")} />
        <TextField
          label="In the state"
          hint={`Such as on, off or heating. ${ends}`}
          required
          {...bind("state")}
        />
      </>
    );
  }
  const units = condition === "cost" ? "In the currency of its tariff." : describeTotalUnit(ruleUnit);
  return (
    <TextField
      label="More than"
      hint={`${units} ${ends}`}
      inputMode="decimal"
      required
      {...bind("threshold")}
    />
  );
}

/** Statistics show the total of W in kWh, so this must say that a rule's is not. */
function describeTotalUnit(unit: string | null): string {
  if (unit === "W") return "In Wh, so give 1000 for 1 kWh.";
  if (unit && /^[kMm]W$/.test(unit)) return `In ${unit}h.`;
  if (unit && /^([kMG]?Wh|m[³3]|[Ll])$/.test(unit)) return `In ${unit}.`;
  return `In ${unit ?? "a meter’s own unit"}. For power it is the energy: Wh for W, and kWh for kW.`;
}

function TimeFields({
  unitLabel,
  value,
  onChange,
  ...field
}: Bound<TimeDraft> & { label: string; unitLabel: string; hint?: string; required: boolean }) {
  return (
    <div class="fields time-fields">
      <TextField
        {...field}
        inputMode="decimal"
        value={value.count}
        onChange={(count) => onChange({ ...value, count })}
      />
      <SelectField
        label={unitLabel}
        options={UNITS}
        value={value.unit}
        onChange={(unit) => onChange({ ...value, unit })}
      />
    </div>
  );
}
