/** The topics seen so far. Changed in place, because a busy hub sends thousands of messages a second. */

import type { SeenMessage } from "../api/calls";
import { matches, wordsOf } from "../search";

const MAX_BRANCHES = 100_000;
const KEPT_MESSAGES = 10;

const collator = new Intl.Collator(undefined, { numeric: true });

/** One level of a topic. It can have both messages of its own and levels beneath it. */
export class Branch {
  readonly children = new Map<string, Branch>();
  /** Newest first. */
  recent: SeenMessage[] = [];
  retained?: SeenMessage;
  /** These three include everything beneath. */
  topics = 0;
  messages = 0;
  lastTs = 0;
  private inOrder?: Branch[];

  constructor(
    readonly name: string,
    readonly path: string,
    readonly parent?: Branch,
  ) {}

  get sorted(): Branch[] {
    return (this.inOrder ??= [...this.children.values()].sort((a, b) => collator.compare(a.name, b.name)));
  }

  grow(name: string): Branch {
    const child = new Branch(name, this.parent ? `${this.path}/${name}` : name, this);
    this.children.set(name, child);
    this.inOrder = undefined;
    return child;
  }

  cut(child: Branch): void {
    this.children.delete(child.name);
    this.inOrder = undefined;
  }
}

export interface Row {
  branch: Branch;
  depth: number;
  /** Among its siblings, from 1. */
  position: number;
  isOpen: boolean;
}

export class TopicTree {
  readonly root = new Branch("", "");
  /** Whether a topic has been left out for lack of room. */
  isFull = false;
  private branches = 0;

  find(topic: string): Branch | undefined {
    return topic.split("/").reduce<Branch | undefined>((at, level) => at?.children.get(level), this.root);
  }

  add(message: SeenMessage): void {
    if (message.retain && message.size === 0) {
      this.remove(message.topic);
      return;
    }
    const branch = this.find(message.topic) ?? this.plant(message.topic);
    if (!branch) return;
    const isNew = branch.recent.length === 0;
    if (message.retain) branch.retained = message;
    if (!isNew && message.ts === null) return; // a replay, after the stream has reconnected
    branch.recent = [message, ...branch.recent.slice(0, KEPT_MESSAGES - 1)];
    for (let at: Branch | undefined = branch; at; at = at.parent) {
      at.topics += Number(isNew);
      at.messages += message.count;
      at.lastTs = Math.max(at.lastTs, message.ts ?? 0);
    }
  }

  /** What is in sight, top to bottom. A search keeps the topics that match, and the way to them. */
  rows(search: string, isOpen: (path: string) => boolean): Row[] {
    const words = wordsOf(search);
    const isFound = ({ path, recent, children }: Branch): boolean =>
      matches(words, [path, recent[0]?.payload ?? ""]) || [...children.values()].some(isFound);

    const rows: Row[] = [];
    function list(parent: Branch, depth: number) {
      parent.sorted.forEach((branch, index) => {
        if (words.length > 0 && !isFound(branch)) return;
        const row = { branch, depth, position: index + 1, isOpen: isOpen(branch.path) };
        rows.push(row);
        if (row.isOpen) list(branch, depth + 1);
      });
    }
    list(this.root, 0);
    return rows;
  }

  private plant(topic: string): Branch | undefined {
    if (this.branches >= MAX_BRANCHES) {
      this.isFull = true;
      return undefined;
    }
    return topic.split("/").reduce((at, level) => {
      this.branches += Number(!at.children.has(level));
      return at.children.get(level) ?? at.grow(level);
    }, this.root);
  }

  private remove(topic: string) {
    const branch = this.find(topic);
    if (!branch?.recent.length) return;
    branch.recent = [];
    branch.retained = undefined;
    for (let at: Branch | undefined = branch; at; at = at.parent) {
      at.topics -= 1;
      if (at.topics === 0 && at.parent) {
        at.parent.cut(at);
        this.branches -= 1;
      }
    }
  }
}
