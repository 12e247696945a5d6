import type { Deletion } from "../api/calls";
import { formatCount } from "../format";

export const UNDO_HINT = "You can undo this for 7 days.";

export function amountOf({ readings, rollups }: Deletion): string {
  const parts = [formatCount(readings, "reading"), formatCount(rollups, "five-minute rollup")];
  return parts.slice(readings === 0 && rollups > 0 ? 1 : 0, rollups > 0 ? 2 : 1).join(" and ");
}
