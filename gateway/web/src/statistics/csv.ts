import type { HubClient } from "../api/client";
import { exists, type SeriesName } from "../charts/history";
import { download } from "../download";
import { localText } from "./calendar";
import { amountUnit } from "./measures";
import { loadReport, type Query } from "./report";

const HEADER =
  "sensor_id,metric,start,timezone,coverage,unit,min,average,max,total,total_unit,cost,currency,unpriced,state,seconds,minutes_below,minutes_above";

/** A row for each series and period, and for each state in it. */
export async function downloadStatistics(client: HubClient, all: SeriesName[], query: Omit<Query, "series">) {
  const lines = [HEADER];
  for (const series of all.filter((name) => exists(name, client.snapshot.sensors))) {
    const report = await loadReport(client, { ...query, series });
    const [totalUnit, factor] = amountUnit(report);
    const scaled = (amount?: number | null) => amount && Number((amount * factor).toPrecision(12));
    for (const { start, point } of report.bars) {
      if (!point) continue;
      const total = scaled(point.increase ?? point.integral);
      const cells = [
        ...[series.sensorId, series.metric, localText(start, report.zone), report.zone, point.coverage],
        ...[report.unit, point.min, point.average, point.max, total, total == null ? "" : totalUnit],
        ...[point.cost, report.currency, scaled(point.unpriced)],
      ];
      const outside = [point.below, point.above].map(
        (seconds) => seconds && Number((seconds / 60).toFixed(2)),
      );
      const states = point.durations ? Object.entries(point.durations) : [["", ""]];
      lines.push(...states.map((state) => [...cells, ...state, ...outside].map(toCell).join(",")));
    }
  }
  download(`statistics-${client.name}.csv`, new Blob([`${lines.join("\r\n")}\r\n`], { type: "text/csv" }));
}

/** Devices choose these texts, and a spreadsheet would run one that looks like a formula. */
function toCell(value: string | number | null | undefined): string {
  if (typeof value !== "string") return String(value ?? "");
  const text = /^[=+\-@\t\r]/.test(value) && Number.isNaN(Number(value)) ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
