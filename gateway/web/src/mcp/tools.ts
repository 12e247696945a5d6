import type { McpItem } from "../api/calls";

/** Optional ones end in a question mark. */
export function parametersOf(tool: McpItem): string[] {
  const { properties, required } = (tool.inputSchema ?? {}) as { properties?: object; required?: unknown };
  const isRequired = (name: string) => Array.isArray(required) && required.includes(name);
  return Object.keys(properties ?? {}).map((name) => (isRequired(name) ? name : `${name}?`));
}
