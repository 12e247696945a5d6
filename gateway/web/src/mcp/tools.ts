import type { McpOffer } from "../api/frames";

/** Optional ones end in a question mark. */
export function parametersOf(tool: McpOffer): string[] {
  const { properties, required } = (tool.inputSchema ?? {}) as { properties?: object; required?: unknown };
  const isRequired = (name: string) => Array.isArray(required) && required.includes(name);
  return Object.keys(properties ?? {}).map((name) => (isRequired(name) ? name : `${name}?`));
}
