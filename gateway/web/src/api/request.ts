const TIMEOUT_MS = 10_000;

/** Asks the gateway itself, not a hub, for JSON. */
export async function request(path: string, init?: RequestInit): Promise<unknown> {
  const response = await fetch(path, { ...init, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
  const body = (await response.json()) as { error?: string };
  if (!response.ok) throw new Error(body.error);
  return body;
}
