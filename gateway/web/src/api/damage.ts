/** Files that were found damaged and set aside, until an admin has acknowledged them. */

import type { Damage } from "./calls";
import { request } from "./request";

export async function listDamage(): Promise<Damage[]> {
  return ((await request("/damage")) as { damage: Damage[] }).damage;
}

export async function acknowledgeDamage(id: string): Promise<void> {
  await request("/damage/acknowledge", { method: "POST", body: JSON.stringify({ ids: [id] }) });
}
