import { useEffect, useState } from "preact/hooks";

import { Icon } from "./Icon";

export function CopyButton({ text, label = "Copy" }: { text: string; label?: string }) {
  const [outcome, setOutcome] = useState<"Copied" | "Not copied" | null>(null);
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(null), 2000);
    return () => clearTimeout(timer);
  }, [outcome]);

  function onClick({ currentTarget }: { currentTarget: HTMLElement }) {
    copy(text, currentTarget).then(
      () => setOutcome("Copied"),
      () => setOutcome("Not copied"),
    );
  }
  return (
    <button type="button" class="small" onClick={onClick}>
      <Icon name={outcome === "Copied" ? "check" : "copy"} />
      <span aria-live="polite">{outcome ?? label}</span>
    </button>
  );
}

async function copy(text: string, button: HTMLElement): Promise<void> {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  // A gateway on a home network is often plain HTTP, which has no Clipboard API.
  const field = Object.assign(document.createElement("textarea"), {
    value: text,
    className: "visually-hidden",
  });
  button.after(field); // not in the body, which is inert behind a dialog
  field.select();
  // eslint-disable-next-line @typescript-eslint/no-deprecated
  const isCopied = document.execCommand("copy");
  field.remove();
  button.focus();
  if (!isCopied) throw new Error("The browser refused to copy");
}
