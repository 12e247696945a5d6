import type { PeriodPoint } from "../api/calls";
import { HOUR, type Span } from "../charts/range";

/** A stretch of time, and what the hub knows of it. */
export interface Part extends Span {
  point?: PeriodPoint;
  isOngoing: boolean;
  /** The share of its time so far that the figures stand for, if that falls short. */
  known?: number;
}

/** `length` is what the point's coverage is a share of. */
export function toPart(
  span: Span,
  point: PeriodPoint | undefined,
  now: number,
  length = span.end - span.start,
): Part {
  const isOngoing = span.start <= now && now < span.end;
  const elapsed = Math.min(now, span.end) - span.start;
  const missing = elapsed - (point?.coverage ?? 0) * length;
  // The time since a meter's last reading is not missing yet.
  const isShort = point && missing > Math.max(elapsed / 100, isOngoing ? HOUR : 0);
  return { ...span, point, isOngoing, known: isShort ? 1 - missing / elapsed : undefined };
}
