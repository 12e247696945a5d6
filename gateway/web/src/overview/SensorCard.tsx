import { memo } from "preact/compat";

import type { Metric, Sensor } from "../api/state";
import { gatewayNow } from "../clock";
import { formatAge, formatCount, formatTime } from "../format";
import { Link } from "../ui/Link";
import { ClockWarning, PresenceLabel, Reading, Today } from "./Reading";
import { Sparkline, useSparks } from "./Sparkline";
import { SPARK_MS, type Spark } from "./sparks";

interface Props {
  sensor: Sensor;
  age: string;
  isFiring: boolean;
  isInGroup: boolean;
  /** Without a connection, nobody can say that a sensor is online. */
  isLive: boolean;
  /** The metric that the overview is filtered to, if any. */
  only: string;
}

const MOST_ROWS = 6;
const HOUSEKEEPING = /battery|rssi|snr|linkquality|uptime|heap|wifi|version/i;

/** In rem. The grid must know it without drawing the card, and overview.css must agree. */
export function cardHeight(sensor: Sensor, only: string): number {
  return 5.625 + 2.125 * (only ? 1 : Math.min(sensor.metrics.length || 1, MOST_ROWS));
}

export const SensorCard = memo(function SensorCard({
  sensor,
  age,
  isFiring,
  isInGroup,
  isLive,
  only,
}: Props) {
  const presence = isLive ? sensor.presence : "unknown";
  const metrics = only ? sensor.metrics.filter(({ name }) => name === only) : fitting(sensor.metrics);
  const hidden = only ? 0 : sensor.metrics.length - metrics.length;
  const sparks = useSparks(sensor.id, metrics);
  const nameStart = sensor.label ? 0 : sensor.id.lastIndexOf("/") + 1;
  return (
    <article
      class={`card panel ${presence === "online" ? "" : "stale"} ${isFiring ? "firing" : ""}`}
      aria-label={sensor.name}
    >
      <h2 class="clipped" aria-level={isInGroup ? 3 : undefined}>
        <Link to={{ view: "sensor", id: sensor.id }} title={sensor.id}>
          <span class="muted clipped">{sensor.name.slice(0, nameStart)}</span>
          <span class="clipped">{sensor.name.slice(nameStart)}</span>
        </Link>
      </h2>
      <dl>
        {metrics.map((metric) => (
          <MetricRow
            key={metric.name}
            metric={metric}
            spark={sparks?.get(metric.name)}
            isLeftBehind={sensor.lastSeen - metric.ts > SPARK_MS}
          />
        ))}
      </dl>
      {hidden > 0 && <p class="metric more muted">and {formatCount(hidden, "more metric")}</p>}
      {sensor.lastSeen === 0 && <p class="metric more muted">No reading yet</p>}
      <footer>
        <PresenceLabel presence={presence} />
        {isFiring && <span class="tag bad">Alert</span>}
        {sensor.clockOff && <ClockWarning />}
        {sensor.lastSeen > 0 && <time title={formatTime(sensor.lastSeen)}>{age}</time>}
      </footer>
    </article>
  );
});

/** Measurements are shown before a device's own diagnostics. */
function fitting(metrics: Metric[]): Metric[] {
  if (metrics.length <= MOST_ROWS) return metrics;
  const rank = ({ name }: Metric) => Number(HOUSEKEEPING.test(name));
  return [...metrics].sort((a, b) => rank(a) - rank(b)).slice(0, MOST_ROWS - 1);
}

interface RowProps {
  metric: Metric;
  spark?: Spark;
  /** The sensor has gone on reporting without it. */
  isLeftBehind: boolean;
}

function MetricRow({ metric, spark, isLeftBehind }: RowProps) {
  return (
    <div class={isLeftBehind ? "metric stale" : "metric"}>
      <dt class="clipped" title={metric.name}>
        {metric.name}
        <Today text={spark?.today} />
      </dt>
      <dd>
        {isLeftBehind ? (
          <small>{formatAge(gatewayNow() - metric.ts)}</small>
        ) : (
          <Sparkline samples={spark?.samples} latest={metric} />
        )}
        <Reading metric={metric} />
      </dd>
    </div>
  );
}
