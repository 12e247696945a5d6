import { useState } from "preact/hooks";

import { readNumber } from "../alerts/draft";
import { useHub } from "../api/hub";
import type { SeriesName } from "../charts/history";
import { FormDialog } from "../ui/Dialog";
import { TextField } from "../ui/Field";
import type { Choice } from "./choice";
import { downloadStatistics } from "./csv";

interface Props {
  series: SeriesName[];
  /** The one that all the gauges among them have. */
  unit: string | null;
  choice: Choice;
  onClose: () => void;
}

export function DownloadDialog({ series, unit, choice, onClose }: Props) {
  const { client } = useHub();
  const [lowest, setLowest] = useState("");
  const [highest, setHighest] = useState("");
  const inUnit = unit ? `, in ${unit}` : "";

  function download() {
    const [low, high] = [readLimit(lowest), readLimit(highest)];
    if (low !== undefined && high !== undefined && low > high)
      throw new Error("The lowest must not be above the highest.");
    return downloadStatistics(client, series, { ...choice, low, high });
  }
  return (
    <FormDialog title="Download CSV" action="Download" onSubmit={download} onClose={onClose}>
      <p>It has a row for each {choice.period}. To count the minutes outside a range too, give its limits.</p>
      <div class="fields">
        <TextField label={`Lowest${inUnit}`} placeholder="No limit" value={lowest} onChange={setLowest} />
        <TextField label={`Highest${inUnit}`} placeholder="No limit" value={highest} onChange={setHighest} />
      </div>
    </FormDialog>
  );
}

function readLimit(text: string): number | undefined {
  if (!text.trim()) return undefined;
  const limit = readNumber(text);
  if (!Number.isFinite(limit)) throw new Error("A limit must be a number, such as 8.");
  return limit;
}
