import { useState } from "preact/hooks";

import { useCall, useHub, useLive } from "../api/hub";
import { keyOf, placeOfSeries, readSeries } from "../charts/history";
import { SeriesPicker } from "../charts/SeriesPicker";
import { useNow } from "../clock";
import { adjust, useRoute } from "../shell/route";
import { Empty } from "../ui/Empty";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Checkbox } from "../ui/Field";
import { Icon, IconButton } from "../ui/Icon";
import { PageHeader } from "../ui/PageHeader";
import { Segmented } from "../ui/Segmented";
import { useAction } from "../ui/useAction";
import { EXTENT_NAMES, EXTENTS, nameOf, shift, spanAround, toWall } from "./calendar";
import { readChoice, placeOfDate, type Choice } from "./choice";
import { downloadStatistics } from "./csv";
import { DownloadDialog } from "./DownloadDialog";
import { isRate } from "./measures";
import { SeriesPanel } from "./SeriesPanel";
import { useZone } from "./zone";
import { ZoneDialog } from "./ZoneDialog";

export function Statistics() {
  const { client, isAdmin } = useHub();
  const isEmpty = useLive((hub) => hub.sensors.size === 0);
  const route = useRoute();
  const [series, choice] = [readSeries(route), readChoice(route)];
  const zone = useZone();
  const download = useAction();
  const [isChoosingZone, setChoosingZone] = useState(false);
  const [isChoosingLimits, setChoosingLimits] = useState(false);
  // Limits suit such as a temperature, and only if they mean the same for every gauge.
  const gauges = useCall("describeSeries", [series]).data?.filter(({ kind }) => kind === "gauge");
  const [unit, ...otherUnits] = new Set(gauges?.map((gauge) => gauge.unit));
  const hasLimits = unit !== undefined && otherUnits.length === 0 && !isRate(unit);

  if (isEmpty) {
    return (
      <Empty title="Nothing to add up yet" level={1}>
        <p>
          Once a sensor reports, this shows what it used each day, how long it was on, and what that cost.
        </p>
      </Empty>
    );
  }
  return (
    <>
      <PageHeader title="Statistics" summary={zone && `Days and hours in ${zone}`}>
        {isAdmin && zone && <button onClick={() => setChoosingZone(true)}>Time zone</button>}
        {series.length > 0 && (
          <button
            disabled={download.isBusy}
            onClick={() =>
              hasLimits
                ? setChoosingLimits(true)
                : download.run(() => downloadStatistics(client, series, choice))
            }
          >
            <Icon name="download" /> Download CSV
          </button>
        )}
      </PageHeader>
      <div class="explorer">
        <div class="stack">
          <ErrorNotice error={download.error} />
          {series.length > 0 && zone && <PeriodBar choice={choice} zone={zone} />}
          {series.map((name) => (
            <SeriesPanel key={keyOf(name)} series={name} choice={choice} />
          ))}
          {series.length === 0 && (
            <section class="panel">
              <Empty title="Choose a series">
                <p>See what it used each day, how long it was on, and what that cost.</p>
              </Empty>
            </section>
          )}
        </div>
        <section class="panel padded" aria-label="Choose series">
          <SeriesPicker
            chosen={series}
            onChange={(chosen) => adjust(placeOfSeries(chosen), { replace: true })}
          />
        </section>
      </div>
      {isChoosingLimits && hasLimits && (
        <DownloadDialog {...{ series, unit, choice }} onClose={() => setChoosingLimits(false)} />
      )}
      {isChoosingZone && zone && <ZoneDialog zone={zone} onClose={() => setChoosingZone(false)} />}
    </>
  );
}

function PeriodBar({ choice, zone }: { choice: Choice; zone: string }) {
  const { extent, period } = choice;
  const now = useNow(10_000);
  const wall = choice.wall ?? toWall(now, zone);
  const span = spanAround(wall, extent, zone);
  const { periods } = EXTENTS[extent];
  function move(by: number) {
    const next = shift(wall, extent, by);
    adjust(placeOfDate(spanAround(next, extent, zone).end > now ? undefined : next));
  }
  return (
    <div class="period-bar">
      <Segmented
        label="Period"
        value={extent}
        options={EXTENT_NAMES.map((name) => [name, EXTENTS[name].title])}
        onChange={(name) => adjust({ period: name, by: null })}
      />
      {periods.length > 1 && (
        <select
          aria-label="Bars"
          value={period}
          onChange={(event) => adjust({ by: event.currentTarget.value })}
        >
          {periods.map((name) => (
            <option key={name} value={name}>
              By {name}
            </option>
          ))}
        </select>
      )}
      <Checkbox
        label="Compare"
        value={choice.withPreviousBars}
        onChange={(isOn) => adjust({ compare: isOn ? null : "no" }, { replace: true })}
      />
      <div class="stepper">
        <IconButton
          icon="left"
          label="Earlier"
          disabled={span.start < Date.UTC(2000, 1)}
          onClick={() => move(-1)}
        />
        <strong aria-live="polite">{nameOf(span, extent, zone)}</strong>
        <IconButton icon="right" label="Later" disabled={span.end > now} onClick={() => move(1)} />
      </div>
    </div>
  );
}
