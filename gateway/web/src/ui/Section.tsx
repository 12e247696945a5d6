import "./section.css";

import type { ComponentChildren } from "preact";

interface Props {
  title: string;
  hint?: string;
  controls?: ComponentChildren;
  /** Shown in place of the children, when there is nothing to list. */
  empty?: string | false;
  children: ComponentChildren;
}

/** A titled part of a view. */
export function Section({ title, hint, controls, empty, children }: Props) {
  return (
    <section class="section" aria-label={title}>
      <header>
        <div>
          <h2>{title}</h2>
          {hint && <p class="muted">{hint}</p>}
        </div>
        {controls && <div class="row">{controls}</div>}
      </header>
      {empty ? <p class="section-empty muted">{empty}</p> : children}
    </section>
  );
}
