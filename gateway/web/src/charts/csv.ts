import type { HubClient } from "../api/client";
import { hubPath } from "../api/socket";
import { download } from "../download";
import { exists, type SeriesName } from "./history";
import type { Span } from "./range";

/** Every reading, never the rollups that a chart may show. The hub exports one series at a time. */
export async function downloadCsv(client: HubClient, series: SeriesName[], span: Span): Promise<void> {
  const [start, end] = [String(Math.floor(span.start)), String(Math.ceil(span.end))];
  const parts: Blob[] = [];
  for (const { sensorId, metric } of series.filter((name) => exists(name, client.snapshot.sensors))) {
    const query = new URLSearchParams({ sensor: sensorId, metric, start, end });
    const response = await fetch(`${hubPath(client.name)}/export?${query.toString()}`);
    if (!response.ok) throw new Error(`The download failed: the gateway answered ${response.status}.`);
    const file = await response.blob();
    const headerLength = (await file.slice(0, 200).text()).indexOf("\n") + 1;
    parts.push(parts.length === 0 ? file : file.slice(headerLength));
  }
  download(`readings-${client.name}.csv`, new Blob(parts, { type: "text/csv" }));
}
