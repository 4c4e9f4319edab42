import { setImmediate as turn } from "node:timers/promises";

const WRITES = ["create", "claim", "commit", "post"];

/** What outlives a crash besides the store: the effects of steps, and a record of who ran when. */
export class World {
  readonly violations = [];
  readonly repaired = new Set();
  readonly awaited = new Set();
  readonly paid = new Map();
  /** The paths that the store held as finished, when it was last read. */
  readonly recorded = new Set();
  crashes = 0;
  #sealed = new Set();
  #finishedIn = new Map();
  #producers = new Map();
  #keys = new Map();
  #state;

  constructor(
    seed,
    readonly retryDelay,
  ) {
    this.#state = seed;
  }

  random(count) {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return (this.#state >>> 8) % count;
  }

  /** Takes no time, a moment or a few turns of the event loop, to vary who comes first. */
  async dawdle() {
    for (let turns = this.random(6) - 3; turns > 0; turns--) await turn();
  }

  /** Its result has been seen by what comes after it, so it must have been stored. */
  seal(key) {
    this.#sealed.add(key);
  }

  pay(path, output) {
    if (this.paid.has(path)) this.violations.push(`${path} had its effect twice`);
    this.paid.set(path, output);
    return output;
  }

  async watch(key, input, ctx, body) {
    const { life } = ctx.context;
    await this.dawdle();
    if (life.dead) throw new Error("crashed");
    const check = (broken, rule) => broken && this.violations.push(`${ctx.path} ${rule}`);
    check(this.recorded.has(ctx.path), "ran after it was recorded");
    check(this.#sealed.has(key), "ran after its successor had started");
    check(this.#finishedIn.get(key) === life, "ran again in the process that finished it");
    check((this.#keys.get(key) ?? ctx.idempotencyKey) !== ctx.idempotencyKey, "changed its key");
    this.#keys.set(key, ctx.idempotencyKey);
    this.seal(this.#producers.get(input));

    const output = await body();
    // A step that runs others is not recorded if an abort reached one of its calls.
    if (!ctx.signal.aborted) this.#finishedIn.set(key, life);
    this.#producers.set(output, key);
    return output;
  }

  /**
   * The store as one process sees it. The process dies at write number `crash.at`, just before or
   * just after that takes effect, and from then on nothing it does reaches the store.
   */
  connect(store, life, crash, slow) {
    const call = async (method, args) => {
      if (slow) await this.dawdle();
      const dies = !life.dead && WRITES.includes(method) && life.writes++ === crash?.at;
      if (dies) this.crashes++;
      if (life.dead || (dies && !crash.lands)) {
        life.dead = true;
        throw new Error("crashed");
      }
      life.dead ||= dies;
      if (method === "claim") life.leases.push(args[0]);
      if (method === "create" && args[2]) life.leases.push({ chainId: args[0].id, ...args[2] });
      const result = await store[method](...args);
      if (slow) await this.dawdle();
      if (life.dead) throw new Error("crashed");
      return result;
    };
    return new Proxy(store, {
      get(_, method) {
        if (method === "watch") return undefined;
        return method === "close" ? async () => {} : (...args) => call(method, args);
      },
    });
  }
}
