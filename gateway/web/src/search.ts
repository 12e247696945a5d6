export function wordsOf(search: string): string[] {
  return search.toLowerCase().split(/\s+/).filter(Boolean);
}

/** Whether each word is somewhere in the texts. */
export function matches(words: string[], texts: string[]): boolean {
  return words.every((word) => texts.some((text) => text.toLowerCase().includes(word)));
}
