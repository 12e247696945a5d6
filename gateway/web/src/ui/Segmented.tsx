import type { ComponentChildren } from "preact";

interface Props<Value> {
  label: string;
  value: Value | null;
  options: readonly (readonly [value: Value, text: ComponentChildren])[];
  onChange: (value: Value) => void;
}

/** A choice of one among a few, all in sight. */
export function Segmented<Value extends string>({ label, value, options, onChange }: Props<Value>) {
  return (
    <div class="segmented" role="group" aria-label={label}>
      {options.map(([option, text]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </div>
  );
}
