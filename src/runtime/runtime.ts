import { type Duration, toMilliseconds } from "../core/duration.js";
import { FlowError } from "../core/errors.js";
import { randomId } from "../core/ids.js";
import { checkCount, checkName, checkOptions } from "../core/options.js";
import { ChainStatus } from "../core/status.js";
import { Chain } from "../engine/chain/chain.js";
import { HOST } from "../engine/chain/host.js";
import { type ChainOptions, checkChainOptions, type RunOptions } from "../engine/chain/options.js";
import { type AnyChild, type Child, toNode } from "../engine/child.js";
import { type Classes, checkClasses } from "../engine/journal/codec.js";
import { memoryStore } from "../engine/memory-store.js";
import type { Node } from "../engine/node.js";
import type { InputRequest } from "../engine/request.js";
import { clockOf, limitsOf, report, SETTING_NAMES, type Settings } from "../engine/settings.js";
import type { ChainSummary, Store } from "../engine/store.js";
import { canMatch, checkLabels, checkStoredName, isStorable, pageSize } from "./arguments.js";
import { chainNotFound, Driver } from "./driver.js";
import type { DrainOptions, Engine, Scheduler, Worker, WorkOptions } from "./scheduler.js";
import { StoredHost } from "./stored-host.js";
import { drainTime, PollingWorker } from "./worker.js";

/** Flows by name. A list holds versions of one flow, newest first. */
export type Flows = Record<string, AnyChild | readonly AnyChild[]>;

type Newest<F> = F extends readonly (infer Version)[] ? Version : F;
type ChainOf<F> = Newest<F> extends Child<infer I, infer O> ? Chain<I, O> : Chain;

export interface RuntimeOptions<F extends Flows = Flows> extends Settings {
  flows?: F;
  /** In memory by default. */
  store?: Store;
  /** How long a silent process keeps a chain before another may take it over. Default 10 s. */
  lease?: Duration;
  classes?: Classes;
  scheduler?: Scheduler;
}

export interface ListOptions {
  status?: ChainStatus | readonly ChainStatus[];
  flow?: string;
  /** Only ids that start with this. */
  prefix?: string;
  /** Without it, every match is returned. */
  limit?: number;
  /** The last id of the previous page. */
  after?: string;
  newestFirst?: boolean;
}

function versionsOf(flows: Flows): Map<string, readonly Node[]> {
  const entries = Object.entries(flows).map(([name, given]): [string, Node[]] => {
    const versions: readonly unknown[] = Array.isArray(given) && given.length > 0 ? given : [given];
    const nodes = versions.map((flow) => toNode(flow, `The flow "${name}"`));
    return [checkStoredName("A flow's name", name), nodes];
  });
  return new Map(entries);
}

const drivers = new WeakMap<object, Driver>();

/** The inside of a runtime, for the server and the command. */
export function driverOf(runtime: Runtime): Driver {
  return drivers.get(runtime) as Driver;
}

/** Named flows and a store. Any process with the same store can open its chains. */
export class Runtime<F extends Flows = Flows> {
  readonly #driver: Driver;
  readonly #workers = new Set<Worker>();
  #closing: Promise<void> | undefined;

  constructor(options: RuntimeOptions<F> = {}) {
    const known = ["flows", "store", "lease", "classes", "scheduler", ...SETTING_NAMES];
    checkOptions("Runtime", options, known, "INVALID_ARGUMENT");
    const {
      flows = {},
      store = memoryStore(),
      lease = "10s",
      classes,
      scheduler,
      ...settings
    } = options;
    limitsOf(settings);
    checkClasses(classes);
    if (typeof store?.commit !== "function") {
      const message = 'store must be a Store, such as sqlite("chains.db") from "batonflow/sqlite".';
      throw new FlowError("INVALID_ARGUMENT", message);
    }
    const leaseMs = checkCount("lease", toMilliseconds(lease, "lease"), 1, "INVALID_ARGUMENT");
    this.#driver = new Driver({
      store,
      flows: versionsOf(flows),
      settings,
      classes,
      leaseMs,
      scheduler,
    });
    drivers.set(this, this.#driver);
  }

  /** A new chain, in `READY`. Nothing is stored until it is executed. */
  chain<Name extends keyof F & string>(flow: Name, options: ChainOptions = {}): ChainOf<F[Name]> {
    this.#driver.versionsOf(flow);
    checkChainOptions("runtime.chain", options);
    checkLabels(options.labels);
    const id = checkStoredName("A chain's id", options.id ?? randomId());
    return this.#handle(id, flow, options).chain as ChainOf<F[Name]>;
  }

  /** Loads a stored chain. It executes nothing, and needs the flow's code only to run it. */
  async open(id: string, options: RunOptions = {}): Promise<Chain> {
    checkChainOptions("runtime.open", options);
    if (!isStorable(checkName("A chain's id", id, "INVALID_ARGUMENT"))) throw chainNotFound(id);
    const { chain } = this.#handle(id, undefined, options);
    await chain.refresh();
    return chain;
  }

  /** Chains in the order they were created. */
  async list(options: ListOptions = {}): Promise<ChainSummary[]> {
    const known = ["status", "flow", "prefix", "limit", "after", "newestFirst"];
    checkOptions("list", options, known, "INVALID_ARGUMENT");
    const status = options.status === undefined ? undefined : [options.status].flat();
    if (status?.some((each) => typeof each !== "number" || !(each in ChainStatus))) {
      throw new FlowError(
        "INVALID_ARGUMENT",
        "status must be a ChainStatus, such as ChainStatus.ERROR.",
      );
    }
    this.#driver.checkOpen();
    const { flow, prefix, after } = options;
    if (!canMatch({ flow, prefix, after })) return [];
    return this.#driver.store.list({ ...options, status, limit: pageSize(options.limit) });
  }

  /** Every open question, oldest first. `after` is the last request id of the previous page. */
  async requests(
    options: Pick<ListOptions, "flow" | "limit" | "after"> = {},
  ): Promise<InputRequest[]> {
    checkOptions("requests", options, ["flow", "limit", "after"], "INVALID_ARGUMENT");
    this.#driver.checkOpen();
    const { flow, after } = options;
    if (!canMatch({ flow, after })) return [];
    const query = { now: this.#now(), flow, after, limit: pageSize(options.limit) };
    return (await this.#driver.store.requests(query)).map((data) => JSON.parse(data));
  }

  /** Deletes the chains that became final at least `olderThan` ago, and returns how many. */
  async prune(options: { olderThan: Duration }): Promise<number> {
    checkOptions("prune", options, ["olderThan"], "INVALID_ARGUMENT");
    this.#driver.checkOpen();
    return this.#driver.store.prune(this.#now() - toMilliseconds(options.olderThan, "olderThan"));
  }

  /** Starts a worker, which fires timers and runs the chains that are queued, answered or orphaned. */
  work(options: WorkOptions = {}): Worker {
    this.#driver.checkOpen();
    checkOptions("work", options, ["concurrency"], "INVALID_ARGUMENT");
    const concurrency = checkCount("concurrency", options.concurrency ?? 32, 1, "INVALID_ARGUMENT");
    const engine = this.#engine();
    const { nudges, options: own } = this.#driver;
    const enlist = (worker: PollingWorker): (() => void) => {
      const leave = own.settings.clock?.attend?.(worker);
      nudges.add(worker.nudge);
      return () => {
        nudges.delete(worker.nudge);
        leave?.();
      };
    };
    const worker =
      own.scheduler?.work(engine, { concurrency }) ??
      new PollingWorker(engine, this.#driver.active, concurrency, enlist);
    this.#workers.add(worker);
    return worker;
  }

  /** Stops the workers, drains the chains running here so that they can be resumed, and closes the store. */
  close(options?: DrainOptions): Promise<void> {
    this.#closing ??= this.#close(drainTime(options));
    return this.#closing;
  }

  async #close(timeout: number): Promise<void> {
    const driver = this.#driver;
    const deadline = Date.now() + timeout;
    driver.closing = true;
    const stopped = Promise.all([...this.#workers].map((worker) => worker.stop({ timeout })));
    // The steps that are finishing may still use the runtime, so it refuses nothing until they have.
    await Promise.all([stopped, driver.drain(driver.active.keys(), timeout)]);
    await driver.close(deadline);
    await driver.options.scheduler?.close();
    await driver.store.close();
  }

  #now(): number {
    return clockOf(this.#driver.options.settings).now();
  }

  #handle(
    id: string,
    flow: string | undefined,
    options: ChainOptions,
  ): { host: StoredHost; chain: Chain } {
    const host = new StoredHost(this.#driver, id, flow, options);
    return { host, chain: new Chain({ [HOST]: host } as never, options) };
  }

  #engine(): Engine {
    const { store, active, changes, options } = this.#driver;
    return {
      store,
      flows: [...options.flows.keys()],
      now: () => this.#now(),
      drive: (id) => this.#handle(id, undefined, {}).host.work(),
      drain: (ids, ms) => this.#driver.drain(ids, ms),
      checkInbox: (id) => active.get(id)?.checkInbox(),
      watch: (listener) => changes.watch(undefined, listener),
      report: (error) => report(options.settings, error),
    };
  }
}
