import { useRef, useState } from "preact/hooks";

import { useCall, useHub, useLive } from "../api/hub";
import { PinDialog } from "../boards/PinButton";
import { titleOf, type SeriesName } from "../charts/history";
import { adjust } from "../shell/route";
import { ErrorNotice } from "../ui/ErrorNotice";
import { IconButton } from "../ui/Icon";
import { Link } from "../ui/Link";
import { useIsOnScreen } from "../ui/measure";
import { Segmented } from "../ui/Segmented";
import { Table } from "../ui/Table";
import { Bars } from "./Bars";
import { nameOf, toWall, type Period } from "./calendar";
import { placeOfDate, type Choice } from "./choice";
import { caveatsOf, figuresOf, textIn } from "./figures";
import { KindDialog } from "./KindDialog";
import { MEASURES, measuresOf, type Measure } from "./measures";
import type { Part } from "./part";
import { useReport, type Report } from "./report";
import { TariffDialog } from "./TariffDialog";
import { Total } from "./Total";

export function SeriesPanel({ series, choice }: { series: SeriesName; choice: Choice }) {
  const { isAdmin } = useHub();
  const title = useLive((hub) => titleOf(series, hub.sensors));
  const box = useRef<HTMLElement>(null);
  const { measure: asked, ...query } = choice;
  const { extent, period } = query;
  const { report, error } = useReport({ series, ...query }, useIsOnScreen(box));
  const details = useCall("describeSeries", [[series]]).data?.[0];
  const [dialog, setDialog] = useState<"kind" | "tariff" | "pin" | null>(null);
  const [hasTable, setHasTable] = useState(false);
  const onClose = () => setDialog(null);
  const offered = details && measuresOf({ ...details, currency: details.tariff && "" });
  const measure = offered ? (offered.find((name) => name === asked) ?? offered[0]) : asked;

  return (
    <section ref={box} class="series-panel panel padded" aria-label={title} aria-busy={!report && !error}>
      <header class="row">
        <h2>
          <Link to={{ view: "sensor", id: series.sensorId }}>{title}</Link>
        </h2>
        {offered && offered.length > 1 && (
          <Segmented
            label="Show"
            value={measure}
            options={offered.map((name) => [name, MEASURES[name]])}
            onChange={(show) => adjust({ show }, { replace: true })}
          />
        )}
        {isAdmin && details && (
          <div class="row">
            <button class="small" onClick={() => setDialog("kind")}>
              Kind: {details.kind}
            </button>
            {details.kind !== "state" && (
              <button class="small" onClick={() => setDialog("tariff")}>
                {details.tariff ? "Edit tariff" : "Set a tariff"}
              </button>
            )}
            <IconButton icon="pin" label="Pin to a board" onClick={() => setDialog("pin")} />
          </div>
        )}
      </header>
      <ErrorNotice error={error} />
      {report && (
        <>
          <Total {...{ report, extent, measure }} />
          <Bars
            {...{ report, extent, period, measure }}
            height={240}
            onOpen={
              period === "hour"
                ? undefined
                : ({ start }) => adjust({ period, by: null, ...placeOfDate(toWall(start, report.zone)) })
            }
          />
          <details open={hasTable} onToggle={(event) => setHasTable(event.currentTarget.open)}>
            <summary>Table</summary>
            {hasTable && <FigureTable {...{ report, period, measure }} />}
          </details>
        </>
      )}
      {dialog === "kind" && details && <KindDialog series={details} title={title} onClose={onClose} />}
      {dialog === "tariff" && details && <TariffDialog series={details} title={title} onClose={onClose} />}
      {dialog === "pin" && (
        <PinDialog tile={{ series: [series], extent, measure }} kinds={["bars", "total"]} onClose={onClose} />
      )}
    </section>
  );
}

function FigureTable({
  report,
  period,
  measure,
}: {
  report: Report;
  period: Period;
  measure: Measure | null;
}) {
  const figures = figuresOf(report, measure, [report.total, report.previousTotal]);
  const columns =
    figures.measure === "cost" ? [...figuresOf(report, null, []).all, ...figures.all] : figures.all;
  const notesOf = (bar: Part) => [
    ...(bar.isOngoing ? ["So far"] : []),
    ...caveatsOf(bar, report, figures.measure),
  ];
  return (
    <Table
      label={`Figures by ${period}`}
      rows={report.bars.filter((bar) => bar.point)}
      rowKey={(bar) => bar.start}
      columns={[
        { title: "Period", cell: (bar) => nameOf(bar, period, report.zone) },
        ...columns.map((figure) => ({ title: figure.title, cell: (bar: Part) => textIn(bar, figure) })),
        { title: "Notes", cell: (bar) => notesOf(bar).join(" · ") || null },
      ]}
    />
  );
}
