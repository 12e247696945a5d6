/** Hubs that are bringing their history up to date in the background. */

import { request } from "./request";

export interface Upgrade {
  hub: string;
  percent: number;
}

export async function listUpgrades(): Promise<Upgrade[]> {
  return ((await request("/upgrades")) as { upgrades: Upgrade[] }).upgrades;
}
