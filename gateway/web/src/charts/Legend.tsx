import { useLive } from "../api/hub";
import { metricOf } from "../api/state";
import { formatNumber, formatValue } from "../format";
import { describeRange } from "../statistics/measures";
import { IconButton } from "../ui/Icon";
import { Link } from "../ui/Link";
import { keyOf, titleOf, type SeriesName } from "./history";
import type { Span } from "./range";
import { Swatch } from "./Swatch";
import { describe, isSame, type Trace } from "./traces";

interface Props {
  series: SeriesName[];
  traces: Trace[];
  span: Span;
  look: "table" | "names" | "summary";
  onRemove?: (name: SeriesName) => void;
}

const FIGURES = ["Min", "Average", "Max", "Readings"];

export function Legend({ series, traces, span, look, onRemove }: Props) {
  const sensors = useLive((hub) => hub.sensors);
  const rows = series.map((name, color) => {
    const trace = traces.find((trace) => isSame(trace, name));
    const latest = metricOf(sensors.get(name.sensorId), name.metric);
    const now =
      latest && (trace?.isTimeline ? describe(trace, latest.value) : formatValue(latest.value, latest.unit));
    const summary = trace?.figures && describeRange(trace.figures, latest?.unit ?? null, trace.currency);
    return { name, color, trace, summary, title: titleOf(name, sensors), now: now ?? "No such series" };
  });

  if (look === "summary") return <p class="range-summary muted">{rows[0]?.summary}</p>;
  if (look === "names") {
    return (
      <ul class="legend-names">
        {rows.map(({ name, color, trace, title, now }) => (
          <li key={keyOf(name)}>
            <Swatch color={color} />
            <span class="clipped muted">{title}</span>
            {/* Under bars of its increase, a meter's reading would pass for their total. */}
            {trace?.kind === "counter" && <span class="muted">reads</span>}
            <strong class="clipped">{now}</strong>
          </li>
        ))}
      </ul>
    );
  }
  return (
    <table class="legend" aria-label="Series">
      <thead>
        <tr>
          <th scope="col">Series</th>
          <th scope="col">Latest</th>
          {FIGURES.map((title) => (
            <th key={title} scope="col" class="figure">
              {title}
            </th>
          ))}
          <td class="remove" />
        </tr>
      </thead>
      <tbody>
        {rows.map(({ name, color, trace, title, now, summary }) => (
          <tr key={keyOf(name)}>
            <th scope="row">
              <Swatch color={color} />
              <Link to={{ view: "sensor", id: name.sensorId }}>{title}</Link>
            </th>
            <td class="latest clipped">{now}</td>
            {trace?.kind === "gauge" ? (
              figuresOf(trace, span).map((figure, index) => (
                <td key={index} class="figure" data-title={figure && FIGURES[index]}>
                  {figure}
                </td>
              ))
            ) : (
              <td class="figure" colSpan={FIGURES.length}>
                {summary}
              </td>
            )}
            <td class="remove">
              {onRemove && (
                <IconButton icon="close" label={`Remove ${title}`} onClick={() => onRemove(name)} />
              )}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function figuresOf({ samples, step, figures }: Trace, { start, end }: Span): string[] {
  const inRange = samples.filter(({ ts }) => ts + step >= start && ts <= end);
  const count = inRange.reduce((sum, sample) => sum + sample.count, 0);
  const numbers = [figures?.min, figures?.average, figures?.max];
  return [...numbers.map((figure) => (figure == null ? "" : formatValue(figure))), formatNumber(count)];
}
