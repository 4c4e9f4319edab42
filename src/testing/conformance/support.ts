import { ChainStatus } from "../../core/status.js";
import type { Commit, Lease, Store } from "../../journal/index.js";

/** Rules by their wording. Each gets an empty store. */
export type Rules = Record<string, (store: Store) => Promise<void>>;

/** Rules for an optional method. They are run only on a store that has it. */
export type OptionalRules = Record<string, (store: Required<Store>) => Promise<void>>;

/** A lease that outlasts any test. One of 0 ms is expired at once, so no rule has to wait. */
export const LONG = 600_000;
export const T0 = 1_800_000_000_000;

/** One chain of a rule, which keeps count of its journal. */
class Subject {
  readonly lease: Lease;
  private position = 1;

  constructor(
    private readonly store: Store,
    readonly id: string,
  ) {
    this.lease = { chainId: id, token: "first" };
  }

  async commit(fields: Partial<Commit> = {}, lease = this.lease): ReturnType<Store["commit"]> {
    const position = this.position + 1;
    const commit = { position, entry: `e${position}`, at: T0, ...fields };
    const result = await this.store.commit(lease, commit);
    if (result !== "lost") this.position = position;
    return result;
  }

  rest(status: ChainStatus, wakeAt?: number, at = T0): ReturnType<Store["commit"]> {
    return this.commit({ status, at, release: { wakeAt } });
  }

  ask(...ids: string[]): ReturnType<Store["commit"]> {
    return this.commit({ opened: ids.map((id) => ({ id, deadline: undefined, data: id })) });
  }
}

export function firstCommit(fields: Partial<Commit> = {}): Commit {
  return { position: 1, entry: "e1", at: T0, status: ChainStatus.READY, ...fields };
}

/** Creates a chain and holds its lease. */
export async function leased(store: Store, id = "a", flow = "f", ms = LONG): Promise<Subject> {
  const subject = new Subject(store, id);
  await store.create({ id, flow, labels: {} }, firstCommit(), { token: subject.lease.token, ms });
  return subject;
}

export function race<T>(run: (index: number) => Promise<T>): Promise<T[]> {
  return Promise.all(Array.from({ length: 8 }, (_, index) => run(index)));
}
