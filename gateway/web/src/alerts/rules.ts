/** Rules as the hub describes them, and in words. */

import type { ListedRule } from "../api/calls";
import { formatDuration, formatTime } from "../format";

export const POLL_MS = 3000;

export type Condition = ListedRule["condition"];

export interface Publish {
  topic: string;
  /** Absent for the event as JSON. */
  payload?: string;
  retain?: boolean;
}

/** As in "temperature is above 30 for 5 min". */
export function describeCondition({ condition, metric, threshold, holdSeconds }: ListedRule): string {
  const hold = holdSeconds ? ` for ${formatDuration(holdSeconds * 1000)}` : "";
  if (condition === "silent") return `no ${metric ?? "reading"}${hold}`;
  return `${metric ?? "value"} is ${condition === "equals" ? "" : `${condition} `}${String(threshold)}${hold}`;
}

/** Only for a rule that does not resolve at its threshold. */
export function describeRecovery({
  condition,
  threshold,
  hysteresis,
}: Pick<ListedRule, "condition" | "threshold" | "hysteresis">) {
  if (!hysteresis || typeof threshold !== "number") return null;
  const [level, side] =
    condition === "above" ? [threshold - hysteresis, "less"] : [threshold + hysteresis, "more"];
  return `Resolves at ${Number(level.toPrecision(12))} or ${side}`;
}

export function describeUntil(until: number | null | undefined): string {
  return until ? `until ${formatTime(until)}` : "until unmuted";
}
