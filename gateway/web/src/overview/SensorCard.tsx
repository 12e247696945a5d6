import { memo } from "preact/compat";
import { useState } from "preact/hooks";

import type { Metric, Sensor } from "../api/state";
import { formatCount, formatNumber, formatTime } from "../format";

interface Props {
  sensor: Sensor;
  age: string;
  /** Without a connection, nobody can say that a sensor is online. */
  isLive: boolean;
}

const FOLDED_METRICS = 6;
const PRESENCE_LABELS = { online: "Online", offline: "Offline", unknown: "Unknown" };

export const SensorCard = memo(function SensorCard({ sensor, age, isLive }: Props) {
  const [isOpen, setOpen] = useState(false);
  const presence = isLive ? sensor.presence : "unknown";
  const folds = sensor.metrics.length > FOLDED_METRICS + 1; // the button would take the last row anyway
  const metrics = folds && !isOpen ? sensor.metrics.slice(0, FOLDED_METRICS) : sensor.metrics;
  const nameStart = sensor.id.lastIndexOf("/") + 1;
  return (
    <article class={`card panel ${presence}`} aria-label={sensor.id}>
      <h2 title={sensor.id}>
        <span class="muted">{sensor.id.slice(0, nameStart)}</span>
        {sensor.id.slice(nameStart)}
      </h2>
      <dl>
        {metrics.map((metric) => (
          <MetricRow key={metric.name} metric={metric} />
        ))}
      </dl>
      {folds && (
        <button class="link" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          {isOpen ? "Show fewer" : `Show all ${formatCount(sensor.metrics.length, "metric")}`}
        </button>
      )}
      <footer>
        <span class="presence">{PRESENCE_LABELS[presence]}</span>
        {sensor.clockOff && (
          <span class="tag" title="The time in its messages is more than a day off.">
            Clock wrong
          </span>
        )}
        <time title={formatTime(sensor.lastSeen)}>{age}</time>
      </footer>
    </article>
  );
});

function MetricRow({ metric: { name, value, unit, ts, decimals } }: { metric: Metric }) {
  const exact = unit ? `${value} ${unit}` : value;
  return (
    <div class="metric" title={`${name}: ${exact}\n${formatTime(ts)}`}>
      <dt class="clipped">{name}</dt>
      <dd>
        <span class={`clipped ${typeof value}`}>
          {typeof value === "number" ? formatNumber(value, decimals) : value}
        </span>
        {unit && <span class="unit clipped">{unit}</span>}
      </dd>
    </div>
  );
}
