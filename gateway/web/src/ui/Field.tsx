import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";

interface Labelled {
  label: string;
  hint?: ComponentChildren;
}

interface Bound<Value> extends Labelled {
  value: Value;
  onChange: (value: Value) => void;
}

/** A label and a hint for any control, which must take the attributes that it is given. */
export function Field({
  label,
  hint,
  children,
}: Labelled & { children: (control: { id: string; "aria-describedby"?: string }) => ComponentChildren }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

interface TextProps extends Bound<string> {
  required?: boolean;
  readOnly?: boolean;
  placeholder?: string;
  maxLength?: number;
  pattern?: string;
  inputMode?: "decimal" | "numeric" | "url";
  autofocus?: boolean;
  suggestions?: string[];
}

export function TextField({ label, hint, onChange, suggestions, ...attributes }: TextProps) {
  const listId = useId();
  return (
    <Field label={label} hint={hint}>
      {(control) => (
        <>
          <input
            {...control}
            {...attributes}
            type="text"
            list={suggestions && listId}
            autocomplete="off"
            autocapitalize="off"
            spellcheck={false}
            onInput={(event) => onChange(event.currentTarget.value)}
          />
          {suggestions && (
            <datalist id={listId}>
              {suggestions.map((text) => (
                <option key={text} value={text} />
              ))}
            </datalist>
          )}
        </>
      )}
    </Field>
  );
}

export function SelectField<Value extends string>({
  label,
  hint,
  value,
  onChange,
  options,
}: Bound<Value> & { options: readonly (readonly [value: Value, text: string])[] }) {
  return (
    <Field label={label} hint={hint}>
      {(control) => (
        <select {...control} value={value} onChange={(event) => onChange(event.currentTarget.value as Value)}>
          {options.map(([option, text]) => (
            <option key={option} value={option}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Checkbox({ label, value, onChange }: Omit<Bound<boolean>, "hint">) {
  return (
    <label class="checkbox">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.currentTarget.checked)} />
      {label}
    </label>
  );
}
