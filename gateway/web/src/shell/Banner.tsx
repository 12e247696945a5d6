import type { ComponentChildren } from "preact";

export function Banner({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <p class="banner" role="alert">
      <strong>{title}</strong> {children}
    </p>
  );
}
