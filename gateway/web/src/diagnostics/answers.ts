/** What the hub's diagnostic methods give. */

export const POLL_MS = 2000;

interface Client {
  clientId: string;
  protocol: string;
  peer: string;
}

export interface Connected extends Client {
  token: string;
  role: string;
  connectedAt: number;
  readonly: boolean;
  suppressed: boolean;
}

export interface Refusal extends Client {
  /** Null if the client had no valid one. */
  token: string | null;
  reason: string;
  ts: number;
  count: number;
}

export interface ClientList {
  connected: Connected[];
  refused: Refusal[];
}

export interface Session {
  clientId: string;
  token: string;
  connected: boolean;
  waiting: number;
  dropped: number;
}

export interface BrokerStatus {
  sessions: Session[];
  retainedByToken: Record<string, number>;
  drops: Record<string, number>;
}

export interface Payload {
  /** Only the start of a long one. */
  payload: string;
  size: number;
}

export interface SeriesPattern {
  sensor: string;
  metric: string;
}

export interface FoundSeries {
  series: number;
  examples: [sensorId: string, metric: string][];
}

export interface StoredSecrets {
  found: { sensorId: string; metric: string; action: "delete" | "mask"; values: number }[];
  /** Series that are left for the next call. */
  more: number;
}

export interface UnreadableMessage extends Payload {
  id: number;
  isWhole: boolean;
  ts: number;
  topic: string;
  clientId: string;
  reason: string;
}

export interface SeenMessage extends Payload {
  topic: string;
  qos: number;
  retain: boolean;
  clientId: string;
  /** Null for one that was retained before the watching began. */
  ts: number | null;
  /** How many live messages it stands for. */
  count: number;
}
