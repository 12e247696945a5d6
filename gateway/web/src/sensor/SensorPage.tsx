import "./sensor.css";

import { useState } from "preact/hooks";

import { useHub, useLive } from "../api/hub";
import type { Metric, Sensor } from "../api/state";
import { PinButton } from "../boards/PinButton";
import { CalibrateButton } from "../calibration/CalibrateButton";
import { Chart } from "../charts/Chart";
import { placeOfSeries } from "../charts/history";
import { placeOfRange, readRange, type Range, type Span } from "../charts/range";
import { RangeBar, showRange } from "../charts/RangeBar";
import { formatCount } from "../format";
import { FiringAlerts } from "../overview/FiringAlerts";
import { ClockWarning, PresenceLabel, Reading } from "../overview/Reading";
import { DeletionBar, FollowRename, RecentDeletions, RenameSensor } from "../repair/controls";
import { matches, wordsOf } from "../search";
import { useRoute } from "../shell/route";
import { TagList } from "../tags/controls";
import { Empty } from "../ui/Empty";
import { Icon, IconButton } from "../ui/Icon";
import { Link } from "../ui/Link";
import { PageHeader } from "../ui/PageHeader";
import { SearchBox } from "../ui/SearchBox";
import { Age } from "../ui/Time";
import { DeleteSensor, EditSensor } from "./SensorDialogs";

const MOST_CHARTS = 24;

export function SensorPage() {
  const id = useRoute().get("id") ?? "";
  const { isAdmin } = useHub();
  const sensor = useLive((hub) => hub.sensors.get(id));
  if (sensor) return <Details key={id} sensor={sensor} />;
  return (
    <>
      <Empty title={`There is no sensor “${id}”`} level={1}>
        <p>It may have been deleted. If it reports, it appears here.</p>
        <Link to={{ view: "overview" }}>Go to the overview</Link>
      </Empty>
      <FollowRename sensorId={id} />
      {isAdmin && <RecentDeletions sensorId={id} />}
    </>
  );
}

function Details({ sensor }: { sensor: Sensor }) {
  const { isAdmin } = useHub();
  const range = readRange(useRoute());
  const alerts = useLive((hub) => hub.alerts).filter((alert) => alert.sensorId === sensor.id);
  const presence = useLive((hub) => hub.link === "live") ? sensor.presence : "unknown";
  const [dialog, setDialog] = useState<"edit" | "rename" | "delete" | null>(null);
  // The state does not show a change to past readings, so this has the charts load again.
  const [edits, setEdits] = useState(0);
  const onEdited = () => setEdits((count) => count + 1);
  const [search, setSearch] = useState("");
  const found = sensor.metrics.filter(({ name }) => matches(wordsOf(search), [name]));
  const metrics = found.slice(0, MOST_CHARTS);

  const summary = (
    <span class="row sensor-facts">
      <PresenceLabel presence={presence} />
      {sensor.lastSeen > 0 && (
        <span>
          Last heard <Age ts={sensor.lastSeen} />
        </span>
      )}
      {sensor.label && <span>{sensor.id}</span>}
      {sensor.clockOff && <ClockWarning />}
    </span>
  );
  return (
    <>
      <FiringAlerts alerts={alerts} />
      <div class="stack">
        <PageHeader title={sensor.name} summary={summary}>
          {sensor.metrics.length > MOST_CHARTS && (
            <SearchBox label="Find a metric" value={search} onChange={setSearch} />
          )}
          {isAdmin && (
            <>
              <button onClick={() => setDialog("edit")}>
                <Icon name="edit" /> Edit
              </button>
              <button onClick={() => setDialog("rename")}>Rename or merge</button>
              <button class="danger" onClick={() => setDialog("delete")}>
                <Icon name="trash" /> Delete
              </button>
            </>
          )}
        </PageHeader>
        <TagList sensor={sensor} />
        {sensor.lastSeen > 0 ? (
          <RangeBar range={range} />
        ) : (
          <Empty title="No reading yet">
            <p>Its charts appear here once a device reports as “{sensor.id}”.</p>
          </Empty>
        )}
        <div class="metric-panels">
          {metrics.map((metric) => (
            <MetricPanel
              key={`${edits} ${metric.name}`}
              sensorId={sensor.id}
              isStale={presence !== "online"}
              {...{ metric, range, onEdited }}
            />
          ))}
        </div>
        {found.length > metrics.length && (
          <p class="muted">Search to find {formatCount(found.length - metrics.length, "more metric")}.</p>
        )}
        {isAdmin && <RecentDeletions key={edits} sensorId={sensor.id} onUndone={onEdited} />}
      </div>
      {dialog === "rename" && <RenameSensor sensor={sensor} onClose={() => setDialog(null)} />}
      {dialog === "edit" && <EditSensor sensor={sensor} metrics={metrics} onClose={() => setDialog(null)} />}
      {dialog === "delete" && <DeleteSensor sensor={sensor} onClose={() => setDialog(null)} />}
    </>
  );
}

interface PanelProps {
  sensorId: string;
  metric: Metric;
  range: Range;
  isStale: boolean;
  onEdited: () => void;
}

function MetricPanel({ sensorId, metric, range, isStale, onEdited }: PanelProps) {
  const { isAdmin } = useHub();
  const [isDeleting, setDeleting] = useState(false);
  const [selected, setSelected] = useState<Span | null>(null);
  const series = [{ sensorId, metric: metric.name }];
  return (
    <section class={isStale ? "panel padded stale" : "panel padded"} aria-label={metric.name}>
      <header>
        <h2 class="clipped">
          <Link
            to={{ view: "charts", ...placeOfSeries(series), ...placeOfRange(range) }}
            title="Compare or download in Charts"
          >
            {metric.name}
          </Link>
        </h2>
        <Reading metric={metric} />
        <Link
          class="button icon-only"
          to={{ view: "statistics", ...placeOfSeries(series) }}
          aria-label="Statistics"
          title="Statistics, kind and tariff"
        >
          <Icon name="bars" />
        </Link>
        <CalibrateButton sensorId={sensorId} metric={metric} />
        <PinButton series={series} range={range} compact />
        {isAdmin && (
          <IconButton icon="trash" label="Remove readings" onClick={() => setDeleting(!isDeleting)} />
        )}
      </header>
      {isDeleting && (
        <DeletionBar
          series={{ sensorId, metric: metric.name }}
          {...{ range, selected }}
          onSelect={setSelected}
          onDeleted={onEdited}
          onCancel={() => setDeleting(false)}
        />
      )}
      <Chart
        series={series}
        range={range}
        height={180}
        legend="summary"
        onZoom={isDeleting ? setSelected : showRange}
      />
    </section>
  );
}
