import { useState } from "preact/hooks";

import { useHub } from "../api/hub";
import type { Metric } from "../api/state";
import { IconButton } from "../ui/Icon";
import { onDemand } from "../ui/onDemand";

const CalibrationDialog = onDemand(async () => (await import("./CalibrationDialog")).CalibrationDialog);

export function CalibrateButton({ sensorId, metric }: { sensorId: string; metric: Metric }) {
  const { isAdmin } = useHub();
  const [isOpen, setOpen] = useState(false);
  if (!isAdmin || (typeof metric.value !== "number" && !isOpen)) return null;
  return (
    <>
      <IconButton icon="sliders" label="Unit and calibration" onClick={() => setOpen(true)} />

      {isOpen && (
        <CalibrationDialog sensorId={sensorId} metric={metric.name} onClose={() => setOpen(false)} />
      )}
    </>
  );
}
