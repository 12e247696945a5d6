/** Text as a literal of each language that a snippet is written in. */

export function shell(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** Python and YAML both read JSON's strings. */
export function quoted(text: string): string {
  return JSON.stringify(text);
}

/** Two question marks in a row could start a trigraph. */
export function cString(text: string): string {
  return quoted(text).replace(/\?(?=\?)/g, "?\\");
}
