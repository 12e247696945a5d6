import type { ComponentChildren } from "preact";

interface Props {
  title: string;
  isGrave?: boolean;
  children: ComponentChildren;
}

export function Banner({ title, isGrave, children }: Props) {
  return (
    <p class={isGrave ? "banner grave" : "banner"} role="alert">
      <strong>{title}</strong> {children}
    </p>
  );
}
