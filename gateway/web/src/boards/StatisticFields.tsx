/** The fields that only bars and totals have. */

import { useCall } from "../api/hub";
import type { SeriesName } from "../charts/history";
import { EXTENT_NAMES, EXTENTS, type Extent } from "../statistics/calendar";
import { MEASURES, measuresOf, type Measure } from "../statistics/measures";
import { SelectField } from "../ui/Field";

export function ExtentField(bound: { value: Extent; onChange: (extent: Extent) => void }) {
  return (
    <SelectField
      label="Period"
      options={EXTENT_NAMES.map((name) => [name, EXTENTS[name].current])}
      {...bound}
    />
  );
}

interface MeasureProps {
  series: SeriesName;
  value: Measure | null;
  onChange: (measure: Measure) => void;
}

export function MeasureField({ series, value, onChange }: MeasureProps) {
  const details = useCall("describeSeries", [[series]]).data?.[0];
  if (!details) return null;
  const offered = measuresOf({ ...details, currency: details.tariff && "" });
  return (
    <SelectField
      label="Show"
      hint={!details.tariff && details.kind !== "state" && "For its cost, set a tariff under Statistics."}
      options={offered.map((name) => [name, MEASURES[name]])}
      value={offered.find((name) => name === value) ?? offered[0]}
      onChange={onChange}
    />
  );
}
