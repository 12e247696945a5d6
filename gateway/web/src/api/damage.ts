/** Files that were found damaged and set aside, until an admin has acknowledged them. */

import type { Damage } from "./calls";

const TIMEOUT_MS = 10_000;

export async function listDamage(): Promise<Damage[]> {
  return ((await request("/damage")) as { damage: Damage[] }).damage;
}

export async function acknowledgeDamage(id: string): Promise<void> {
  await request("/damage/acknowledge", { method: "POST", body: JSON.stringify({ ids: [id] }) });
}

async function request(path: string, init?: RequestInit): Promise<unknown> {
  const response = await fetch(path, { ...init, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
  const body = (await response.json()) as { error?: string };
  if (!response.ok) throw new Error(body.error);
  return body;
}
