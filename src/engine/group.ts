import { FlowError } from "../core/errors.js";
import type { Frame, Occupant } from "./frame.js";
import type { Node } from "./node.js";
import { type Halt, halted, isFatal, PAUSED } from "./outcome.js";
import { overdueTurn, together } from "./turn.js";

/** A child to run, in a frame that the constructor has found or made. */
export interface Task {
  readonly frame: Frame;
  readonly node: Node;
  readonly input: unknown;
}

interface GroupOptions<T extends Task> {
  readonly concurrency: number;
  /** Hand failures to `onEnd` like outputs, in place of ending the group. */
  readonly collect: boolean;
  /** Makes the next task when there is a slot for it, until there are no more. */
  readonly next?: () => T | undefined;
  /** May add tasks, and may throw nothing. */
  readonly onEnd: (task: T, outcome: unknown) => void;
}

/** Quick children of a wide fan-out end between batches, so they are not all in memory at once. */
const LAUNCH_BATCH = 256;

/**
 * Runs children of one frame side by side. A paused child frees its slot and takes the next free
 * one when it is woken. A failure or an exit aborts the rest, and the group waits for them to stop.
 */
export class Group<T extends Task> implements Occupant {
  private running = 0;
  private filling = false;
  private halt: Halt | undefined;
  private readonly paused = new Map<Frame, T>();
  private readonly ready: T[] = [];
  private finish: ((halt: Halt | undefined) => void) | undefined;

  constructor(
    private readonly frame: Frame,
    private readonly options: GroupOptions<T>,
  ) {}

  add(task: T): void {
    this.ready.push(task);
  }

  /** Resolves to nothing when every task has ended, and otherwise to the halt to pass on. */
  run(): Promise<Halt | undefined> {
    return new Promise((resolve) => {
      this.finish = resolve;
      this.frame.occupant = this;
      // After a crash, a recorded halt must be seen before any sibling starts again.
      for (const { outcome } of this.frame.children ?? []) {
        if (this.ends(outcome)) this.stop(outcome);
      }
      together(() => this.fill());
    });
  }

  onWake(child: Frame): void {
    const task = this.paused.get(child);
    if (!task) return;
    this.paused.delete(child);
    this.add(task);
    queueMicrotask(() => this.fill());
  }

  /** Ends the group with `halt`, once the children that are running have stopped. */
  stop(halt: Halt): void {
    const outranks = isFatal(halt) || (halt.kind === "stop" && this.halt?.kind === "exitLoop");
    if (this.halt && (isFatal(this.halt) || !outranks)) return;
    this.halt = halt;
    if (halt.kind === "aborted") return;
    const why = halt.kind === "failed" ? "a step beside it failed" : "a step beside it ended early";
    const cause = halt.kind === "failed" ? halt.value : undefined;
    this.frame.abortChildren(new FlowError("CANCELLED", `Stopped because ${why}.`, { cause }));
  }

  private ends(outcome: unknown): outcome is Halt {
    if (!halted(outcome) || outcome.kind === "paused") return false;
    return outcome.kind !== "failed" || !this.options.collect || isFatal(outcome);
  }

  private fill(): void {
    if (this.filling || !this.finish) return;
    this.filling = true;
    for (let count = 0; !this.halt && this.running < this.options.concurrency; count++) {
      if (count === LAUNCH_BATCH) {
        (overdueTurn() ?? Promise.resolve()).then(() => this.fillOn());
        return;
      }
      const task = this.ready.length > 0 ? this.ready.shift() : this.options.next?.();
      if (!task) break;
      this.launch(task);
    }
    this.filling = false;
    if (this.running > 0) return;
    this.frame.occupant = undefined;
    this.finish(this.halt ?? (this.paused.size > 0 ? PAUSED : undefined));
    this.finish = undefined;
  }

  private fillOn(): void {
    this.filling = false;
    this.fill();
  }

  private launch(task: T): void {
    this.running++;
    task.frame.begin(task.node, task.input, (outcome) => {
      if (this.ends(outcome)) this.stop(outcome);
      else if (halted(outcome) && outcome.kind === "paused") this.paused.set(task.frame, task);
      else this.options.onEnd(task, outcome);
      this.running--;
      this.fill();
    });
  }
}
