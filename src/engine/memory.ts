import { FlowError } from "../core/errors.js";
import { describeType } from "../core/plain.js";
import type { MemoryChange, RecordedFrame, Recorder } from "./recorder.js";

export type Write =
  | MemoryChange
  | { readonly type: "update"; readonly key: string; readonly change: (value: never) => unknown };

/** How values cross between user code and the engine. */
interface Keeper {
  readonly recorder: Recorder | undefined;
  keep<T>(value: T, what: string): T;
}

/** The writes to one key that are not committed yet, in order. */
type Pending = readonly Write[];

/** A chain's committed memory. Steps hold their own writes until they finish. */
export class Memory {
  private readonly values = new Map<string, unknown>();
  /** Lists that nobody else holds, so that an append need not copy them. */
  private readonly own = new Set<string>();

  constructor(
    private readonly execution: Keeper,
    private readonly onChange: (key: string) => void,
  ) {}

  get(key: string, pending: Pending = []): unknown {
    const value = this.resolve(key, pending);
    if (!this.execution.recorder) this.own.delete(key);
    return this.lend(value);
  }

  /** As `get`, but the engine's own value, which must be neither changed nor kept. */
  peek(key: string, pending: Pending): unknown {
    return this.resolve(key, pending);
  }

  keys(): Iterable<string> {
    return this.values.keys();
  }

  getAll(): Record<string, unknown> {
    return Object.fromEntries([...this.keys()].map((key) => [key, this.get(key)]));
  }

  /** Throws unless `key` holds a list or nothing. */
  checkList(key: string, pending: Pending): void {
    if (pending.at(-1)?.type !== "append") listOf(key, this.resolve(key, pending));
  }

  /** Applies all of `writes` to the latest values, or throws and applies none. */
  commit(writes: readonly Write[], by: RecordedFrame | undefined): void {
    const settled: MemoryChange[] = [];
    /** For each key, the settled writes since it was last replaced. */
    const since = new Map<string, Write[]>();
    for (const given of writes) {
      const { key } = given;
      const earlier = since.get(key) ?? [];
      if (given.type === "append") this.checkList(key, earlier);
      const write: MemoryChange =
        given.type === "update"
          ? { type: "set", key, value: this.resolve(key, [...earlier, given]) }
          : given;
      settled.push(write);
      if (write.type === "set") earlier.length = 0;
      earlier.push(write);
      since.set(key, earlier);
    }
    for (const change of settled) {
      this.restore(change);
      this.execution.recorder?.memoryChanged(change, by);
    }
    for (const { key } of settled) this.onChange(key);
  }

  /** Sets each entry of an object that came from the user. */
  seed(entries: Record<string, unknown>, by?: RecordedFrame): void {
    this.commit(
      Object.entries(entries).map(([key, value]) => ({
        type: "set",
        key,
        value: this.execution.keep(value, `Memory "${key}"`),
      })),
      by,
    );
  }

  /** Applies a change without recording it. */
  restore({ type, key, value }: MemoryChange): void {
    if (type === "set") {
      this.values.set(key, value);
      this.own.delete(key);
    } else if (this.own.has(key)) {
      (this.values.get(key) as unknown[]).push(value);
    } else {
      this.values.set(key, [...listOf(key, this.values.get(key)), value]);
      this.own.add(key);
    }
  }

  private resolve(key: string, pending: Pending): unknown {
    let value = this.values.get(key);
    const lastSet = pending.findLastIndex(({ type }) => type === "set");
    let list: unknown[] | undefined;
    for (const write of lastSet > 0 ? pending.slice(lastSet) : pending) {
      if (write.type === "update") {
        value = this.execution.keep(write.change(this.lend(value) as never), `Memory "${key}"`);
        this.own.delete(key);
      } else if (write.type === "set") value = write.value;
      else {
        if (!list || value !== list) list = [...listOf(key, value)];
        list.push(write.value);
        value = list;
      }
    }
    return value;
  }

  /** A list is copied item by item, so that it need not be encoded anew after each append. */
  private lend(value: unknown): unknown {
    const { recorder } = this.execution;
    if (!recorder) return value;
    return Array.isArray(value) ? value.map((item) => recorder.lend(item)) : recorder.lend(value);
  }
}

function listOf(key: string, value: unknown): readonly unknown[] {
  if (value === undefined || Array.isArray(value)) return value ?? [];
  throw new FlowError(
    "INVALID_ARGUMENT",
    `Cannot append to memory "${key}": it holds ${describeType(value)}, not a list.`,
  );
}
