import "./field-group.css";

import type { ComponentChildren } from "preact";

/** Checkboxes or radio buttons under one label. */
export function FieldGroup({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    <fieldset class="field-group stack">
      <legend>{label}</legend>
      {children}
    </fieldset>
  );
}
