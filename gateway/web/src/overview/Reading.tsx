import type { Metric, Presence } from "../api/state";
import { formatNumber } from "../format";

const PRESENCE_LABELS = { online: "Online", offline: "Offline", unknown: "Unknown" };

export function Reading({ metric: { value, unit, decimals } }: { metric: Metric }) {
  return (
    <span class="reading">
      <span class={`clipped ${typeof value}`}>
        {typeof value === "number" ? formatNumber(value, decimals) : value}
      </span>
      {unit && <span class="unit clipped">{unit}</span>}
    </span>
  );
}

export function Today({ text }: { text: string | undefined }) {
  return text ? <small class="today clipped">{text}</small> : null;
}

export function PresenceLabel({ presence }: { presence: Presence }) {
  return <span class={`presence ${presence}`}>{PRESENCE_LABELS[presence]}</span>;
}

export function ClockWarning() {
  return (
    <span class="tag warning" title="The time in its messages is not the gateway’s.">
      Clock wrong
    </span>
  );
}
