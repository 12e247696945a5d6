/** Payloads, as people read them. */

import { formatCount } from "../format";

const SHOWN_BYTES = 2048; // the hub sends no more of a payload

// A string, an empty object or array, or one mark of punctuation with the space around it.
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|\s*(\{\s*\}|\[\s*\]|[{}[\],:])\s*/g;

export function describeSize({ size }: { size: number }): string {
  return formatCount(size, "byte") + (size > SHOWN_BYTES ? ", of which the start is shown" : "");
}

/** Changes only the white space. Parsing and printing would round long numbers and turn 21.0 into 21. */
export function indentJson(text: string): string {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(depth);
  return text.replace(JSON_TOKEN, (token, mark?: string) => {
    if (mark === "{" || mark === "[") depth += 1;
    if (mark === "}" || mark === "]") {
      depth -= 1;
      return newLine() + mark;
    }
    if (mark === "{" || mark === "[" || mark === ",") return mark + newLine();
    return mark === ":" ? ": " : (mark ?? token);
  });
}
