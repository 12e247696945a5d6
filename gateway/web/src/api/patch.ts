/** Applies a `state_patch`. Whatever it does not touch keeps its identity, which lets a view skip it. */

export interface Change {
  path: string[];
  /** Absent to remove the key. */
  value?: unknown;
}

type Branch = Record<string, unknown>;

export function applyChanges<State extends object>(state: State, changes: readonly Change[]): State {
  const copies = new Set<unknown>(); // each branch is copied once, however many changes lie under it

  function apply(node: unknown, [key, ...rest]: string[], value: unknown): unknown {
    if (key === undefined) return value;
    const branch = copies.has(node) ? (node as Branch) : { ...(node as Branch) };
    copies.add(branch);
    const next = apply(Object.hasOwn(branch, key) ? branch[key] : undefined, rest, value);
    // Not an assignment, which for the key `__proto__` would change the prototype.
    if (next === undefined) Reflect.deleteProperty(branch, key);
    else
      Object.defineProperty(branch, key, {
        value: next,
        enumerable: true,
        writable: true,
        configurable: true,
      });
    return branch;
  }

  return changes.reduce<unknown>((root, { path, value }) => apply(root, path, value), state) as State;
}
