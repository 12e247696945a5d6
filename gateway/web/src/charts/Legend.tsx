import { useLive } from "../api/hub";
import { metricOf } from "../api/state";
import { formatNumber, formatValue } from "../format";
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
  withFigures: boolean;
  onRemove?: (name: SeriesName) => void;
}

const FIGURES = ["Min", "Mean", "Max", "Readings"];

export function Legend({ series, traces, span, withFigures, onRemove }: Props) {
  const sensors = useLive((hub) => hub.sensors);
  const rows = series.map((name, color) => {
    const trace = traces.find((trace) => isSame(trace, name));
    const latest = metricOf(sensors.get(name.sensorId), name.metric);
    const now = latest && (trace ? describe(trace, latest.value) : formatValue(latest.value, latest.unit));
    return { name, color, trace, title: titleOf(name, sensors), now: now ?? "No such series" };
  });

  if (!withFigures) {
    return (
      <ul class="legend-names">
        {rows.map(({ name, color, title, now }) => (
          <li key={keyOf(name)}>
            <Swatch color={color} />
            <span class="clipped muted">{title}</span>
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
        {rows.map(({ name, color, trace, title, now }) => (
          <tr key={keyOf(name)}>
            <th scope="row">
              <Swatch color={color} />
              <Link to={{ view: "sensor", id: name.sensorId }}>{title}</Link>
            </th>
            <td class="latest clipped">{now}</td>
            {figuresOf(trace, span).map((figure, index) => (
              <td key={index} class="figure" data-title={figure && FIGURES[index]}>
                {figure}
              </td>
            ))}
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

function figuresOf(trace: Trace | undefined, { start, end }: Span): string[] {
  const samples = trace?.samples.filter(({ ts }) => ts + trace.step >= start && ts <= end) ?? [];
  const count = samples.reduce((sum, sample) => sum + sample.count, 0);
  // A rollup does not count texts.
  if (!trace || (trace.step > 0 && count === 0)) return ["", "", "", ""];
  if (trace.isTimeline || count === 0) return ["", "", "", formatNumber(count)];
  const min = Math.min(...samples.map((sample) => sample.min ?? Number(sample.value)));
  const max = Math.max(...samples.map((sample) => sample.max ?? Number(sample.value)));
  const mean = samples.reduce((sum, sample) => sum + Number(sample.value) * sample.count, 0) / count;
  return [...[min, mean, max].map((figure) => formatValue(figure)), formatNumber(count)];
}
