import { Field } from "./Field";

interface Props {
  label: string;
  hint?: string;
  value: string;
  onChange: (value: string) => void;
  rows?: number;
  required?: boolean;
}

/** For topics and payloads, which a browser must not correct. */
export function TextAreaField({ label, hint, onChange, rows = 3, ...attributes }: Props) {
  return (
    <Field label={label} hint={hint}>
      {(control) => (
        <textarea
          {...control}
          {...attributes}
          rows={rows}
          autocapitalize="off"
          spellcheck={false}
          onInput={(event) => onChange(event.currentTarget.value)}
        />
      )}
    </Field>
  );
}
