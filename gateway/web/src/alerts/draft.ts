/** A rule while it is being typed, and the way back to what the hub takes. */

import type { Action, ListedRule } from "../api/calls";
import type { Arguments } from "../api/client";
import type { Condition, Publish } from "./rules";

export const SECONDS_IN = { days: 86_400, hours: 3600, minutes: 60, seconds: 1 };
export type TimeUnit = keyof typeof SECONDS_IN;

export interface CallDraft {
  server: string;
  tool: string;
  json: string;
}

export type ActionDraft = Publish | CallDraft | null;

export interface Draft {
  name: string;
  sensor: string;
  metric: string;
  condition: Condition;
  threshold: string;
  hold: string;
  holdUnit: TimeUnit;
  hysteresis: string;
  notify: string[];
  onFire: ActionDraft;
  onResolve: ActionDraft;
}

export function draftOf(rule?: ListedRule): Draft {
  const seconds = rule?.holdSeconds ?? 0;
  const units = Object.keys(SECONDS_IN) as TimeUnit[];
  const holdUnit = seconds
    ? (units.find((unit) => seconds % SECONDS_IN[unit] === 0) ?? "seconds")
    : "minutes";
  return {
    name: rule?.name ?? "",
    sensor: rule?.sensor ?? "",
    metric: rule?.metric ?? "",
    condition: rule?.condition ?? "above",
    threshold: String(rule?.threshold ?? ""),
    hold: seconds ? String(seconds / SECONDS_IN[holdUnit]) : "",
    holdUnit,
    hysteresis: rule?.hysteresis ? String(rule.hysteresis) : "",
    notify: rule?.notify ?? [],
    onFire: actionDraftOf(rule?.onFire),
    onResolve: actionDraftOf(rule?.onResolve),
  };
}

export function hasLimit(condition: Condition): boolean {
  return condition === "above" || condition === "below";
}

/** Takes a decimal comma too, but not in 1,000, which could mean either. Empty is 0. */
export function readNumber(text: string): number {
  return /^-?[1-9]\d{0,2},\d{3}$/.test(text.trim()) ? NaN : Number(text.replace(",", "."));
}

/** The arguments of `setAlertRule`. Throws what the user should put right. */
export function argumentsOf(draft: Draft, original?: ListedRule): Arguments<"setAlertRule"> {
  const { condition } = draft;
  const holdSeconds = amount(draft.hold, "The time") * SECONDS_IN[draft.holdUnit];
  if (condition === "silent" && !holdSeconds) throw new Error("Say how long the sensor may be silent.");
  if (holdSeconds > 365 * SECONDS_IN.days) throw new Error("The time can be a year at most.");
  return [
    original?.name ?? draft.name.trim(),
    draft.sensor,
    condition,
    thresholdOf(draft, original),
    draft.metric || null,
    holdSeconds,
    hasLimit(condition) ? amount(draft.hysteresis, "The margin") : 0,
    draft.notify,
    actionOf(draft.onFire),
    actionOf(draft.onResolve),
  ];
}

function actionDraftOf(action: Action | null = null): ActionDraft {
  if (!action) return null;
  if (action.topic)
    return { topic: action.topic, payload: action.payload ?? undefined, retain: action.retain };
  const json = action.arguments ? JSON.stringify(action.arguments) : "";
  return { server: action.server ?? "", tool: action.tool ?? "", json };
}

function actionOf(draft: ActionDraft): Action | null {
  if (!draft || "topic" in draft) return draft;
  return { server: draft.server, tool: draft.tool.trim(), arguments: readObject(draft.json.trim() || "{}") };
}

function readObject(json: string): Record<string, unknown> {
  try {
    if (json.startsWith("{")) return JSON.parse(json) as Record<string, unknown>;
  } catch {
    // The browser's own message says less than the one below.
  }
  throw new Error('The arguments must be a JSON object, with straight quotes, such as {"level": "{value}"}.');
}

function thresholdOf({ condition, threshold }: Draft, original?: ListedRule): ListedRule["threshold"] {
  if (condition === "silent") return null;
  // As text it matches both the text and the number that it spells. One left alone keeps its type.
  if (condition === "equals")
    return threshold === String(original?.threshold) ? (original?.threshold ?? threshold) : threshold;
  const limit = readNumber(threshold);
  if (!threshold.trim() || !Number.isFinite(limit))
    throw new Error("The limit must be a number, such as -2.5 or 1000.");
  return limit;
}

function amount(text: string, what: string): number {
  const number = readNumber(text);
  if (!Number.isFinite(number) || number < 0) throw new Error(`${what} must be a number, 0 or more.`);
  return number;
}
