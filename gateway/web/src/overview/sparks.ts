/** The last hour and today's totals of the sensors that are on screen, loaded for all of them at once. */

import type { HubClient } from "../api/client";
import type { Metric, Sensor } from "../api/state";
import { getHistory, keyOf, type History, type Sample } from "../charts/history";
import { HOUR } from "../charts/range";
import { gatewayNow } from "../clock";
import { loadToday } from "../statistics/today";

export interface Spark {
  /** None for a counter, whose readings are only ever a ramp. */
  samples: Sample[];
  today?: string;
  isYoung: boolean;
}

/** By metric. */
export type Sparks = ReadonlyMap<string, Spark>;

interface Entry {
  sparks: Sparks;
  at: number;
  revision: number;
  sensor: Sensor;
}

interface Watcher {
  sensorId: string;
  metrics: string[];
  show: (sparks: Sparks) => void;
}

export const SPARK_MS = HOUR;
const STEP_MS = 120_000;
const SETTLE_MS = 150; // a card that is only scrolled past loads nothing
const SERIES_PER_CALL = 1000;
const REFRESH_MS = 60_000;
const YOUNG_REFRESH_MS = 5000; // a line of a few points changes with each new one
const YOUNG_POINTS = 12;

export class SparkLoader {
  private cache = new Map<string, Entry>();
  private watchers = new Set<Watcher>();
  private timer?: number;
  private isLoading = false;

  constructor(private client: HubClient) {}

  cached(sensorId: string): Sparks | undefined {
    return this.cache.get(sensorId)?.sparks;
  }

  /** Gives the function that stops watching. */
  watch(watcher: Watcher): () => void {
    this.watchers.add(watcher);
    this.loadAfter(SETTLE_MS);
    return () => this.watchers.delete(watcher);
  }

  private loadAfter(ms: number) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.load(), ms);
  }

  private async load() {
    if (this.isLoading || this.watchers.size === 0) return;
    this.isLoading = true;
    const due = document.hidden ? [] : [...this.watchers].filter((watcher) => this.isDue(watcher));
    let room = SERIES_PER_CALL;
    const batch = due.filter(({ metrics }) => (room -= metrics.length) >= 0);
    // A card works without its sparkline, and the next round tries again.
    const isLoaded = await this.fetch(batch).then(
      () => true,
      () => false,
    );
    this.isLoading = false;
    this.loadAfter(isLoaded && batch.length > 0 ? SETTLE_MS : 1000);
  }

  private isDue({ sensorId, metrics }: Watcher): boolean {
    const { sensors, revision } = this.client.snapshot;
    const entry = this.cache.get(sensorId);
    if (metrics.length === 0) return false;
    if (entry?.revision !== revision || metrics.some((name) => !entry.sparks.has(name))) return true;
    const isYoung = [...entry.sparks.values()].every((spark) => spark.isYoung);
    const isChanging = isYoung && entry.sensor !== sensors.get(sensorId);
    return Date.now() - entry.at > (isChanging ? YOUNG_REFRESH_MS : REFRESH_MS);
  }

  private async fetch(batch: Watcher[]) {
    const { sensors, revision } = this.client.snapshot;
    const series = batch.flatMap(({ sensorId, metrics }) => metrics.map((metric) => ({ sensorId, metric })));
    const end = Math.ceil(gatewayNow() / STEP_MS) * STEP_MS;
    const histories = await getHistory(this.client, series, {
      start: end - SPARK_MS,
      end,
      points: SPARK_MS / STEP_MS,
    });
    // Sparklines are worth showing without totals.
    const totals = await loadToday(this.client, histories).catch(() => undefined);
    const toSpark = (history: History): Spark => ({
      samples: history.kind === "counter" ? [] : history.samples,
      today: totals?.get(keyOf(history)),
      isYoung: history.samples.length < YOUNG_POINTS,
    });
    for (const { sensorId, metrics, show } of batch) {
      const sparks = new Map(
        histories.splice(0, metrics.length).map((history) => [history.metric, toSpark(history)]),
      );
      const sensor = sensors.get(sensorId);
      if (sensor) this.cache.set(sensorId, { sparks, at: Date.now(), revision, sensor });
      show(sparks);
    }
  }
}

export function hasSpark(metric: Metric): boolean {
  return typeof metric.value === "number";
}
