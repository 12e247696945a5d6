import type { HubClient } from "../api/client";

export type Role = "admin" | "viewer" | "device";

export interface TokenInfo {
  name: string;
  /** A password is that of an imported MQTT user. */
  kind: "token" | "password";
  role: Role;
  /** Null for all hubs. */
  hub: string | null;
  topics: string[];
  createdAt: number;
  lastUsed: number | null;
  expiresAt: number | null;
  expired: boolean;
}

export interface NewToken {
  name: string;
  token: string;
}

export async function createToken(
  client: HubClient,
  name: string,
  role: Role,
  topics: string[],
  allHubs = false,
  expires = "never",
): Promise<NewToken> {
  // The hub would refuse these too, but in the words of the command line.
  if (role === "device" && topics.length === 0) throw new Error("A device needs at least one topic.");
  if ((await client.call<TokenInfo[]>("listTokens")).some((token) => token.name === name)) {
    throw new Error(`There is already a token named “${name}”. Choose another name, or revoke it first.`);
  }
  return client.call<NewToken>("createToken", name, role, topics, allHubs, expires);
}
