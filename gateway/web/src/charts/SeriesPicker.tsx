import { useState } from "preact/hooks";

import { useLive } from "../api/hub";
import type { Metric, Sensor } from "../api/state";
import { formatValue } from "../format";
import { matches, wordsOf } from "../search";
import { SearchBox } from "../ui/SearchBox";
import { keyOf, MOST_SERIES, titleOf, type SeriesName } from "./history";
import { isSame } from "./traces";

interface Props {
  chosen: SeriesName[];
  onChange: (chosen: SeriesName[]) => void;
  /** Choosing one replaces the last. */
  single?: boolean;
}

const MOST_LISTED = 100;

export function SeriesPicker({ chosen, onChange, single }: Props) {
  const sensors = useLive((hub) => hub.sensors);
  const [search, setSearch] = useState("");
  const found = find(sensors.values(), wordsOf(search));
  const isFull = !single && chosen.length >= MOST_SERIES;

  function option(sensor: Sensor, metric: Metric) {
    const name = { sensorId: sensor.id, metric: metric.name };
    const others = chosen.filter((other) => !isSame(other, name));
    const isChosen = others.length < chosen.length;
    return (
      <label key={keyOf(name)} class="checkbox">
        <input
          type="checkbox"
          checked={isChosen}
          disabled={isFull && !isChosen}
          onChange={() => onChange(isChosen ? others : single ? [name] : [...chosen, name])}
        />
        <span class="name">{titleOf(name, sensors)}</span>
        <span class="muted clipped" aria-hidden="true">
          {formatValue(metric.value, metric.unit)}
        </span>
      </label>
    );
  }

  return (
    <div class="picker">
      <SearchBox label="Find a series" value={search} onChange={setSearch} />
      <div class="options" role="group" aria-label="Series to choose from">
        {found.slice(0, MOST_LISTED).map(([sensor, metric]) => option(sensor, metric))}
        {found.length === 0 && <p class="muted">No series matches.</p>}
        {found.length > MOST_LISTED && <p class="muted">Search to find the rest.</p>}
      </div>
      <small class="muted clipped">
        {single
          ? chosen[0] && titleOf(chosen[0], sensors)
          : `${chosen.length} of at most ${MOST_SERIES} chosen`}
      </small>
    </div>
  );
}

function find(sensors: Iterable<Sensor>, words: string[]): [Sensor, Metric][] {
  const found: [Sensor, Metric][] = [];
  for (const sensor of sensors) {
    for (const metric of sensor.metrics) {
      if (matches(words, [sensor.id, sensor.name, metric.name])) found.push([sensor, metric]);
      if (found.length > MOST_LISTED) return found;
    }
  }
  return found;
}
