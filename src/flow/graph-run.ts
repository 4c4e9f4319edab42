import { FlowError, quoteAll } from "../core/errors.js";
import type { Plan } from "./graph-plan.js";
import { type Frame, failed, failure, Group, halted, type Slot, type Task } from "./kit.js";

/** The state of one visit to a node. The latest visit to each stays as a child of the graph. */
export interface Visit {
  name: string;
  /** Counts from 0 for each node. */
  number: number;
  /** The visit from which `maxVisits` counts. A retry after `LOOP_LIMIT` moves it up. */
  first: number;
  /** Its predecessors at the time, for the deploy check. */
  sources: readonly string[];
  /** Where its output went. */
  taken?: readonly string[];
}

/** An output on its way along an edge. */
interface Arrival {
  readonly from: string;
  readonly to: string;
  readonly value: unknown;
}

interface Layout {
  readonly plan: Plan;
  readonly slots: ReadonlyMap<string, Slot>;
  readonly end: string | undefined;
  readonly maxVisits: number;
}

function visitOf(frame: Frame): Visit {
  return frame.state as Visit;
}

/** One walk of a graph. What it must remember is in its frame: the arrivals, and the visits. */
export class GraphRun {
  private readonly latest = new Map<string, Frame>();
  private readonly group: Group<Task>;
  private arrivals: readonly Arrival[];
  /** A node has reached `maxVisits`. */
  private exhausted = false;

  constructor(
    private readonly layout: Layout,
    private readonly frame: Frame,
  ) {
    this.arrivals = (frame.value as Arrival[] | undefined) ?? [];
    const onEnd = (task: Task, output: unknown): void => this.route(task.frame, output);
    this.group = new Group(frame, { onEnd });
  }

  async run(input: unknown): Promise<unknown> {
    const { frame, layout } = this;
    for (const child of frame.children ?? []) {
      const { name, number } = visitOf(child);
      this.latest.set(name, child);
      if (!child.ended) this.launch(frame.child(layout.slots.get(name) as Slot, `@${number}/`));
    }
    if (this.latest.size === 0) for (const name of layout.plan.starts) this.visit(name, input);
    this.startReady();
    const halt = await this.group.run();
    if (this.exhausted && failed(halt) && halt.value.path === frame.path) {
      // A retry counts every node's visits from here, or each node of a cycle would need its own.
      for (const child of this.latest.values()) {
        child.setState({ ...visitOf(child), first: visitOf(child).number + 1 });
      }
      // Ending now puts that and the failure in one commit.
      frame.end(halt);
    }
    return halt ?? this.output();
  }

  private output(): unknown {
    const { end, slots } = this.layout;
    const last = end === undefined ? undefined : this.latest.get(end);
    if (last) return last.outcome;
    const ends = [...slots.keys()].flatMap((name): [string, unknown][] => {
      const child = this.latest.get(name);
      return child && visitOf(child).taken?.length === 0 ? [[name, child.outcome]] : [];
    });
    if (end !== undefined) {
      const message =
        `Graph "${this.frame.path}" stopped at ${quoteAll(ends.map(([name]) => name))} without ` +
        `reaching its end, "${end}". Add an edge for that case, or leave end out.`;
      throw new FlowError("BRANCH_NOT_FOUND", message);
    }
    return ends.length === 1 ? ends[0]?.[1] : Object.fromEntries(ends);
  }

  private route(child: Frame, value: unknown): void {
    const visit = visitOf(child);
    const from = visit.name;
    const edges = this.layout.plan.out.get(from) ?? [];
    // A result that a person gave for the whole visit comes without a choice of edges.
    const taken = visit.taken ?? edges.filter(({ when }) => !when).map(({ to }) => to);
    if (!visit.taken) child.setState({ ...visit, taken });
    if (edges.some(({ when }) => when)) {
      for (const key of taken) child.publish("branch.select", { key });
    }
    this.keep([...this.arrivals, ...taken.map((to) => ({ from, to, value }))]);
    this.startReady();
  }

  private isBusy(name: string): boolean {
    const child = this.latest.get(name);
    return child !== undefined && (!child.ended || halted(child.outcome));
  }

  private startReady(): void {
    const { plan } = this.layout;
    const wanted = new Set(this.arrivals.map(({ to }) => to));
    const isActive = (name: string): boolean => wanted.has(name) || this.isBusy(name);
    for (const name of wanted) {
      if (this.isBusy(name) || [...(plan.awaited.get(name) ?? [])].some(isActive)) continue;
      if (!this.take(name)) return;
    }
    if (this.arrivals.length === 0 || plan.order.some((name) => this.isBusy(name))) return;
    // Joins in tangled cycles can wait for each other. The earliest then goes first.
    this.take(plan.order.find((name) => wanted.has(name)) as string);
  }

  /** Starts the next visit to a node, unless it has had too many. */
  private take(name: string): boolean {
    const { plan, maxVisits } = this.layout;
    const previous = this.latest.get(name);
    const visit = previous && visitOf(previous);
    if (visit && visit.number + 1 - visit.first >= maxVisits) {
      const { path } = this.frame;
      const message = `Node "${name}" of "${path}" has run ${maxVisits} times. Raise maxVisits, or retry() for as many again.`;
      this.exhausted = true;
      this.group.stop(failure(new FlowError("LOOP_LIMIT", message, { path })));
      return false;
    }
    const mine = this.arrivals.filter(({ to }) => to === name);
    const isJoin = plan.awaited.has(name);
    const used = new Set(isJoin ? mine : mine.slice(0, 1));
    this.keep(this.arrivals.filter((arrival) => !used.has(arrival)));
    // In the order of the edges, so that the record does not depend on who came first.
    const sources = plan.sources.get(name) ?? [];
    const entries = mine
      .toSorted((a, b) => sources.indexOf(a.from) - sources.indexOf(b.from))
      .map(({ from, value }) => [from, value]);
    this.visit(name, isJoin ? Object.fromEntries(entries) : mine[0]?.value);
    return true;
  }

  private visit(name: string, input: unknown): void {
    const { plan, slots } = this.layout;
    const previous = this.latest.get(name);
    const { number = -1, first = 0 } = previous ? visitOf(previous) : {};
    previous?.remove();
    const child = this.frame.child(slots.get(name) as Slot, `@${number + 1}/`);
    child.setArgument(input);
    const sources = plan.sources.get(name) ?? [];
    child.setState({ name, number: number + 1, first, sources } satisfies Visit);
    this.latest.set(name, child);
    this.launch(child);
  }

  private launch(child: Frame): void {
    this.group.add({ frame: child, input: child.argument });
  }

  private keep(arrivals: readonly Arrival[]): void {
    this.arrivals = arrivals;
    this.frame.carry(arrivals);
  }
}
