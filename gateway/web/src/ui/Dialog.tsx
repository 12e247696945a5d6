import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";

import { ErrorNotice } from "./ErrorNotice";
import { IconButton } from "./Icon";
import { useAction } from "./useAction";

interface Props {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}

/** Open for as long as it is rendered. The browser keeps the focus inside, and closes it on Escape. */
export function Dialog({ title, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    // The browser gives the focus back only when a dialog is closed, and not when it is removed.
    return () => queueMicrotask(() => opener instanceof HTMLElement && opener.focus());
  }, []);
  return (
    <dialog ref={dialog} class="dialog panel" aria-labelledby={titleId} onClose={onClose}>
      <h2 id={titleId}>{title}</h2>
      {children}
      <IconButton icon="close" label="Close" onClick={onClose} />
    </dialog>
  );
}

interface FormProps extends Props {
  /** The button's text. */
  action: string;
  danger?: boolean;
  /** The dialog closes if this succeeds, and shows the error if not. */
  onSubmit: () => unknown;
}

export function FormDialog({ title, action, danger, onSubmit, onClose, children }: FormProps) {
  const { run, isBusy, error } = useAction();
  // A long form scrolls, and its error is at the end.
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    if (error) form.current?.querySelector(":scope > .error-notice")?.scrollIntoView({ block: "center" });
  }, [error]);
  function submit(event: Event) {
    event.preventDefault();
    if (isBusy) return;
    run(async () => {
      await onSubmit();
      onClose();
    });
  }
  return (
    <Dialog title={title} onClose={onClose}>
      <form ref={form} class="stack" onSubmit={submit}>
        {children}
        <ErrorNotice error={error} />
        <div class="row actions">
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <button class={danger ? "primary danger" : "primary"} aria-busy={isBusy}>
            {action}
          </button>
        </div>
      </form>
    </Dialog>
  );
}
