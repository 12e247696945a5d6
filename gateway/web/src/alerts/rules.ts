/** Rules as the hub describes them, and in words. */

import { formatDuration, formatTime } from "../format";

export const POLL_MS = 3000;

export type Condition = "above" | "below" | "equals" | "silent";

export interface Publish {
  topic: string;
  /** Absent for the event as JSON. */
  payload?: string;
  retain?: boolean;
}

export interface ToolCall {
  server: string;
  tool: string;
  arguments?: object;
}

export type Action = Publish | ToolCall;

export interface Mute {
  /** Null for the whole rule. */
  sensorId: string | null;
  until: number | null;
}

export interface Rule {
  name: string;
  sensor: string;
  condition: Condition;
  threshold: boolean | number | string | null;
  metric: string | null;
  holdSeconds: number;
  hysteresis: number;
  mutes: Mute[];
  /** Only admins get these three. */
  notify?: string[];
  onFire?: Action | null;
  onResolve?: Action | null;
}

export interface Destination {
  name: string;
  service: string;
  url: string;
  waiting: number;
  error: string | null;
}

/** As in "temperature is above 30 for 5 min". */
export function describeCondition({ condition, metric, threshold, holdSeconds }: Rule): string {
  const hold = holdSeconds ? ` for ${formatDuration(holdSeconds * 1000)}` : "";
  if (condition === "silent") return `no ${metric ?? "reading"}${hold}`;
  return `${metric ?? "value"} is ${condition === "equals" ? "" : `${condition} `}${String(threshold)}${hold}`;
}

/** Only for a rule that does not resolve at its threshold. */
export function describeRecovery({
  condition,
  threshold,
  hysteresis,
}: Pick<Rule, "condition" | "threshold" | "hysteresis">) {
  if (!hysteresis || typeof threshold !== "number") return null;
  const [level, side] =
    condition === "above" ? [threshold - hysteresis, "less"] : [threshold + hysteresis, "more"];
  return `Resolves at ${Number(level.toPrecision(12))} or ${side}`;
}

export function describeUntil(until: number | null | undefined): string {
  return until ? `until ${formatTime(until)}` : "until unmuted";
}
