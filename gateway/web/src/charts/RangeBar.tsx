import { useState } from "preact/hooks";

import { gatewayNow } from "../clock";
import { adjust } from "../shell/route";
import { FormDialog } from "../ui/Dialog";
import { Field } from "../ui/Field";
import { IconButton } from "../ui/Icon";
import { Segmented } from "../ui/Segmented";
import { isPreset, moved, placeOfRange, PRESET_NAMES, PRESETS, spanOf, type Range, type Span } from "./range";

const times = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Each range is a step of the Back button, which thus undoes a zoom. */
export function showRange(range: Range): void {
  adjust(placeOfRange(range));
}

export function RangeBar({ range }: { range: Range }) {
  const [isChoosing, setChoosing] = useState(false);
  const move = (how: Parameters<typeof moved>[2]) => () => showRange(moved(range, gatewayNow(), how));
  return (
    <div class="range-bar">
      <Segmented
        label="Time range"
        value={isPreset(range) ? range : null}
        options={PRESET_NAMES.map((name) => [name, name])}
        onChange={showRange}
      />
      <button class="small" title="Choose a range" onClick={() => setChoosing(true)}>
        {isPreset(range) ? (
          <>
            <span class="live-dot" /> Last {PRESETS[range].title}
          </>
        ) : (
          times.formatRange(range.start, range.end)
        )}
      </button>
      <div>
        <IconButton icon="left" label="Earlier" onClick={move({ shift: -0.5 })} />
        <IconButton icon="zoomOut" label="Zoom out" onClick={move({ scale: 2 })} />
        <IconButton icon="zoomIn" label="Zoom in" onClick={move({ scale: 0.5 })} />
        <IconButton icon="right" label="Later" disabled={isPreset(range)} onClick={move({ shift: 0.5 })} />
      </div>
      {isChoosing && <RangeDialog span={spanOf(range, gatewayNow())} onClose={() => setChoosing(false)} />}
    </div>
  );
}

function RangeDialog({ span, onClose }: { span: Span; onClose: () => void }) {
  const [from, setFrom] = useState(() => toLocal(span.start));
  const [to, setTo] = useState(() => toLocal(span.end));
  function submit() {
    const [start, end] = [new Date(from).getTime(), new Date(to).getTime()];
    if (!(start > 0 && start < end)) throw new Error("The start must be before the end, and after 1970.");
    showRange({ start, end });
  }
  const field = (label: string, value: string, set: (value: string) => void) => (
    <Field label={label}>
      {(control) => (
        <input
          {...control}
          type="datetime-local"
          required
          value={value}
          onInput={(e) => set(e.currentTarget.value)}
        />
      )}
    </Field>
  );
  return (
    <FormDialog title="Choose a range" action="Show" onSubmit={submit} onClose={onClose}>
      {field("From", from, setFrom)}
      {field("To", to, setTo)}
      <p class="muted">Times are in your zone, {times.resolvedOptions().timeZone}.</p>
    </FormDialog>
  );
}

function toLocal(ts: number): string {
  return new Date(ts - new Date(ts).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
