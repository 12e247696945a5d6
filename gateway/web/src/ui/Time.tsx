import { useNow } from "../clock";
import { formatAge, formatTime } from "../format";

/** As in "5 min ago", which keeps itself up to date. */
export function Age({ ts }: { ts: number }) {
  return <time title={formatTime(ts)}>{formatAge(useNow() - ts)}</time>;
}

export function Time({ ts }: { ts: number }) {
  return <time>{formatTime(ts)}</time>;
}
