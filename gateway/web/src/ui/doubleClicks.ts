/** When the first click of two opens or closes a dialog, the second must not press what is then under the pointer. */
export function ignoreStraySecondClicks(): void {
  let firstDialog: Element | null = null;
  function check(event: MouseEvent) {
    const dialog = document.querySelector("dialog[open]");
    if (event.detail <= 1) {
      if (event.type === "mousedown") firstDialog = dialog;
    } else if (dialog !== firstDialog) {
      event.preventDefault();
      event.stopPropagation();
    }
  }
  addEventListener("mousedown", check, { capture: true });
  addEventListener("click", check, { capture: true });
}
