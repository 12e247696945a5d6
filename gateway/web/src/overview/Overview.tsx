import "./overview.css";

import { useState } from "preact/hooks";

import { useLive } from "../api/hub";
import type { Sensor } from "../api/state";
import { formatCount, formatNumber } from "../format";
import { Empty } from "../ui/Empty";
import { SensorGrid } from "./SensorGrid";

export function Overview() {
  const sensors = [...useLive((hub) => hub.sensors).values()];
  const isLive = useLive((hub) => hub.link === "live");
  const [search, setSearch] = useState("");
  if (sensors.length === 0) return <Empty title="No sensors yet" level={1} />;

  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const found = sensors.filter((sensor) => words.every((word) => mentions(sensor, word)));
  return (
    <>
      <div class="page-header">
        <div>
          <h1>Sensors</h1>
          <p class="summary muted">
            {words.length > 0 && `${formatNumber(found.length)} of `}
            {formatCount(sensors.length, "sensor")}
            {isLive && presenceSummary(found)}
          </p>
        </div>
        <input
          type="search"
          aria-label="Search sensors and metrics"
          placeholder="Search sensors and metrics"
          spellcheck={false}
          value={search}
          onInput={(event) => setSearch(event.currentTarget.value)}
        />
      </div>
      {found.length > 0 ? (
        <SensorGrid key={search} sensors={found} isLive={isLive} />
      ) : (
        <p class="notice" role="status">
          No sensor or metric matches “{search.trim()}”.
        </p>
      )}
    </>
  );
}

function mentions(sensor: Sensor, word: string): boolean {
  const has = (text: string) => text.toLowerCase().includes(word);
  return has(sensor.id) || sensor.metrics.some((metric) => has(metric.name));
}

function presenceSummary(sensors: Sensor[]): string {
  return (["online", "offline", "unknown"] as const)
    .map((presence) => {
      const count = sensors.filter((sensor) => sensor.presence === presence).length;
      return count ? ` · ${formatNumber(count)} ${presence}` : "";
    })
    .join("");
}
