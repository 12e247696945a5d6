import type { ComponentChildren } from "preact";

interface Props {
  title: string;
  summary?: ComponentChildren;
  /** The view's controls. */
  children?: ComponentChildren;
}

export function PageHeader({ title, summary, children }: Props) {
  return (
    <div class="page-header">
      <div>
        <h1>{title}</h1>
        {summary && <p class="summary muted">{summary}</p>}
      </div>
      {children && <div class="row">{children}</div>}
    </div>
  );
}
