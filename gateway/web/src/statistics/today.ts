/** Today's use, cost or time on, for the cards that are on screen. One call serves them all. */

import type { SeriesStatistics } from "../api/calls";
import type { HubClient } from "../api/client";
import { metricOf } from "../api/state";
import { keyOf, namesOf, type History } from "../charts/history";
import type { Span } from "../charts/range";
import { gatewayNow } from "../clock";
import { spanAround, toWall } from "./calendar";
import { formatAmount, formatMoney, formatSeconds, isOnOff, isRate, secondsIn, statesOf } from "./measures";
import { toPart } from "./part";
import { getZone } from "./zone";

/** By `keyOf` a series. The histories say what kind each is. */
export async function loadToday(client: HubClient, histories: History[]): Promise<Map<string, string>> {
  const wanted = histories.filter(({ sensorId, metric, kind }) => {
    const latest = metricOf(client.snapshot.sensors.get(sensorId), metric);
    if (kind === "state") return latest?.value === 0 || latest?.value === 1;
    return kind === "counter" ? !/uptime/i.test(metric) : isRate(latest?.unit ?? null);
  });
  if (wanted.length === 0) return new Map();
  const zone = await getZone(client);
  const day = spanAround(toWall(gatewayNow(), zone), "day", zone);
  const answers = await client.call("getStatistics", namesOf(wanted), day.start, day.end, "all");
  return new Map(answers.map((answer) => [keyOf(answer), describeDay(answer, day)]));
}

function describeDay(answer: SeriesStatistics, day: Span): string {
  const [point] = answer.points;
  if (!point || !isOnOff(statesOf([point]))) return "";
  const amount = point.increase ?? point.integral;
  const parts = [
    amount == null ? `${formatSeconds(secondsIn(point, "1"))} on` : formatAmount(amount, answer),
  ];
  if (point.cost != null) parts.push(formatMoney(point.cost, answer.currency));
  const isWhole = toPart(day, point, gatewayNow()).known === undefined && !point.unpriced;
  return `${isWhole ? "Today" : "Part of today"} ${parts.join(" · ")}`;
}
