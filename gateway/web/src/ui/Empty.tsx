import type { ComponentChildren } from "preact";

interface Props {
  title: string;
  /** 1 where it is the whole page. */
  level?: 1 | 2 | 3;
  children?: ComponentChildren;
}

/** Says why there is nothing here, and what to do about it. */
export function Empty({ title, level = 2, children }: Props) {
  const Heading = `h${level}` as const;
  return (
    <div class="notice empty">
      <Heading>{title}</Heading>
      {children}
    </div>
  );
}
