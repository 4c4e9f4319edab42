import { checkName } from "../../core/options.js";
import type { Write } from "../memory.js";
import type { Attempt } from "./attempt.js";
import { addWrite, pendingWrites, visibleWrites } from "./writes.js";

/** A chain's memory as seen from outside. Treat the values as read-only. */
export interface MemoryView {
  get: <T = unknown>(key: string) => T | undefined;
  getAll: () => Record<string, unknown>;
}

/** A step's writes commit with its result. Those of a failed or paused attempt are dropped. */
export interface StepMemory extends MemoryView {
  /** Of two steps that set one key, the one that commits last wins. */
  set: (key: string, value: unknown) => void;
  /** Adds to the latest list, and stores only the new item. */
  append: (key: string, item: unknown) => void;
  /** `change` must be pure: it is applied again, to the latest value, when the step commits. */
  // biome-ignore lint/suspicious/noExplicitAny: lets `(n = 0) => n + 1` go without annotations
  update: <T = any>(key: string, change: (value: T | undefined) => NoInfer<T>) => void;
}

export function stepMemory(acting: () => Attempt): StepMemory {
  const add = (attempt: Attempt, write: Write): void => {
    checkName("A memory key", write.key, "INVALID_ARGUMENT");
    attempt.execution.keep(write.key, "A memory key", "eventSize");
    addWrite(attempt, write);
  };
  const put = (type: "set" | "append", key: string, value: unknown): void => {
    const attempt = acting();
    if (attempt.closed) return;
    const { execution } = attempt;
    if (type === "append" && attempt.writes?.last(key)?.type !== "append") {
      execution.memory.checkList(key, pendingWrites(attempt, key));
    }
    add(attempt, { type, key, value: execution.keep(value, `Memory "${key}"`) });
  };
  return {
    get: <T>(key: string) => readMemory(acting(), key) as T | undefined,
    getAll() {
      const attempt = acting();
      const sources = [attempt.execution.memory, ...visibleWrites(attempt)];
      const keys = new Set(sources.flatMap((source) => [...source.keys()]));
      return Object.fromEntries([...keys].map((key) => [key, readMemory(attempt, key)]));
    },
    set: (key, value) => put("set", key, value),
    append: (key, item) => put("append", key, item),
    update(key, change) {
      const attempt = acting();
      if (!attempt.closed) add(attempt, { type: "update", key, change });
    },
  };
}

export function readMemory(attempt: Attempt, key: string): unknown {
  return attempt.execution.memory.get(key, pendingWrites(attempt, key));
}
