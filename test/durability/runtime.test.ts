import { ChainStatus, forEach, loop, parallel, Runtime, sequential, step } from "batonflow";
import { sqlite } from "batonflow/sqlite";
import { testClock } from "batonflow/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { aborted, collect, gate, runtimeFor, STORES } from "../support/harness.js";

const { ERROR, FINISHED_ABNORMAL, FINISHED_NORMAL, PAUSE_FOR_INPUT, READY, START } = ChainStatus;
const ask = step("ask", async (about, ctx) => (await ctx.ask(`${about}?`, { n: z.number() })).n);
const code = (name) => ({ code: name });

describe.each(STORES)("runtimes that share $name", ({ connect }) => {
  /** Each call of the result stands for one more process. */
  function processes(flows, options = {}) {
    const store = connect();
    return (over = {}) => runtimeFor({ flows, store: store(), ...options, ...over });
  }

  describe("starting", () => {
    test("an id runs once: the same input joins it, and another input or flow is refused", async () => {
      const held = gate();
      let runs = 0;
      const flow = () => held.wait().then(() => ++runs);
      const runtime = processes({ flow, other: flow });
      const here = runtime();
      const chains = [here, here, runtime()].map((each) => each.chain("flow", { id: "c" }));
      const results = [...chains, chains[0]].map((c) => c.executeForResult({ at: new Date(1) }));
      await held.reached;
      const another = here.chain("flow", { id: "c" }).execute({ at: new Date(2) });
      await expect(another).rejects.toMatchObject(code("CHAIN_EXISTS"));
      const other = here.chain("other", { id: "c" }).execute({ at: new Date(1) });
      await expect(other).rejects.toMatchObject(code("CHAIN_EXISTS"));
      held.open();
      expect(await Promise.all(results)).toEqual([1, 1, 1, 1]);
    });

    test("nothing is stored before execute, and opening executes nothing", async () => {
      let runs = 0;
      const runtime = processes({ flow: () => ++runs })();
      const chain = runtime.chain("flow", { id: "c" });
      await expect(runtime.open("c")).rejects.toMatchObject(code("CHAIN_NOT_FOUND"));
      expect(await chain.execute(0, { wait: false })).toBe(READY);
      expect([(await runtime.open("c")).status, runs]).toEqual([READY, 0]);
    });

    test("calls that do not await execute still reach the stored chain", async () => {
      const runtime = processes({ flow: (_, ctx) => ctx.waitFor("go") })();
      const [early, woken, cancelled] = [1, 2, 3].map(() => runtime.chain("flow"));
      await early.wakeUp("go", "early");
      await Promise.all(
        [early, woken, cancelled]
          .map((chain) => chain.execute())
          .concat(woken.wakeUp("go", "soon"), cancelled.cancel()),
      );
      expect([early.result, woken.result]).toEqual(["early", "soon"]);
      expect((await runtime.open(cancelled.id)).status).toBe(FINISHED_ABNORMAL);
    });

    test.each([true, false])(
      "a signal aborted beforehand starts no step (wait: %s)",
      async (wait) => {
        let runs = 0;
        const clock = testClock();
        const runtime = processes({ flow: () => ++runs }, { clock })();
        const chain = runtime.chain("flow", { signal: AbortSignal.abort() });
        await chain.execute(0, { wait });
        runtime.work();
        await clock.advance(0);
        expect([await chain.refresh(), runs]).toEqual([FINISHED_ABNORMAL, 0]);
      },
    );
  });

  describe("while another drives the chain", () => {
    test("an answer and a wake-up land before the siblings end, with no code at hand", async () => {
      const [slow, past] = [gate(), gate()];
      const waits = parallel([ask, (_, ctx) => ctx.waitFor("go")]);
      const flow = parallel([slow.wait, sequential(waits, (both) => past.wait().then(() => both))]);
      const runtime = processes({ flow });
      const result = runtime().chain("flow", { id: "c" }).executeForResult("x");
      const desk = runtime({ flows: {} });
      await expect.poll(() => desk.requests()).toHaveLength(1);
      const chain = await desk.open("c");
      expect(await chain.resume({ n: 1 }, { wait: false })).toBe(START);
      expect(chain.requests).toEqual([]);
      const woken = chain.wakeUp("go", 2);
      await past.reached;
      past.open();
      slow.open(0);
      expect([await result, await woken]).toEqual([[0, [1, 2]], FINISHED_NORMAL]);
    });

    test("a cancel aborts its running step", async () => {
      const started = gate();
      const runtime = processes({ flow: (_, ctx) => started.wait() && aborted(ctx.signal) });
      const running = runtime().chain("flow", { id: "c" }).execute();
      await started.reached;
      const chain = await runtime({ flows: {} }).open("c");
      expect([await chain.cancel("enough"), await running]).toEqual([
        FINISHED_ABNORMAL,
        FINISHED_ABNORMAL,
      ]);
      expect(chain.error.message).toContain("enough");
    });

    test("a handle that waits hears every event once and in order, as does a follower", async () => {
      const held = gate();
      const chatty = loop((_, ctx) => ctx.write("piece"), { times: 20 });
      const runtime = processes({ flow: sequential(held.wait, chatty) });
      const here = runtime();
      here.chain("flow", { id: "c" }).execute(0);
      await held.reached;
      const watchers = [await here.open("c"), await runtime().open("c")];
      const before = (await collect(watchers[0].events())).length;
      const heard = watchers.map(async (chain) => {
        const events = [];
        chain.on((event) => events.push(event));
        await chain.execute(0);
        return events;
      });
      const followed = collect(watchers[1].events({ after: before, follow: true }));
      // Two round trips, by which time both calls have found the chain and are waiting for it.
      for (const _ of [1, 2]) await Promise.all(watchers.map((chain) => chain.refresh()));
      held.open();
      const all = await followed;
      expect(all.at(-1).status).toBe(FINISHED_NORMAL);
      expect(await Promise.all(heard)).toEqual([all, all]);
    });

    test("a handle that only watched runs the next step with its own context", async () => {
      const held = gate();
      const flow = sequential(held.wait, ask, (_, ctx) => ctx.context);
      const runtime = processes({ flow })();
      runtime.chain("flow", { id: "c", context: "first" }).execute(0);
      await held.reached;
      const chain = await runtime.open("c", { context: "second" });
      held.open();
      await chain.execute(0);
      await chain.resume({ n: 1 });
      expect(chain.result).toBe("second");
    });

    test("its lease is renewed, so a step may outlast it", async () => {
      const held = gate();
      const store = connect()();
      const renew = store.renew.bind(store);
      const renewals = [];
      store.renew = (leases, ms) => renewals.push(ms) && renew(leases, ms);
      const running = runtimeFor({ flows: { flow: held.wait }, store, lease: 30 })
        .chain("flow")
        .execute();
      await expect.poll(() => renewals.slice(0, 5)).toEqual(Array(5).fill(30));
      held.open();
      expect(await running).toBe(FINISHED_NORMAL);
    });

    test("a step whose lease is taken is aborted, and its late result is dropped", async () => {
      const started = gate();
      const store = connect();
      const flow = (_, { context, signal }) =>
        context.name ?? (started.wait() && aborted(signal).catch(() => "late"));
      const first = store();
      const renew = first.renew.bind(first);
      const stalled = gate();
      first.renew = async (...args) => (await stalled.wait()) && renew(...args);
      const chain = runtimeFor({ flows: { flow }, store: first, lease: 30 }).chain("flow");
      const result = chain.executeForResult();
      await started.reached;
      const rival = runtimeFor({ flows: { flow }, store: store(), context: { name: "rival" } });
      await (await rival.open(chain.id)).execute();
      stalled.open(true);
      expect(await result).toBe("rival");
    });
  });

  test("racing answers to different requests all land, from one handle or many", async () => {
    const runtime = processes({ flow: forEach(ask) });
    const chain = runtime().chain("flow");
    await chain.execute([..."abcdef"]);
    const handles = [
      chain,
      chain,
      chain,
      ...(await Promise.all([1, 2, 3].map(() => runtime().open(chain.id)))),
    ];
    await Promise.all(chain.requests.map(({ id }, n) => handles[n].resume({ n }, { request: id })));
    await chain.refresh();
    expect(chain.result).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test("racing retries count as one, and run only the item that failed", async () => {
    const runs = [];
    const item = (n) => (runs.push(n) && n === 2 ? Promise.reject(new Error("no")) : n);
    const runtime = processes({ flow: forEach(item) });
    await runtime().chain("flow", { id: "c" }).execute([1, 2, 3]);
    const handles = await Promise.all([runtime().open("c"), runtime().open("c")]);
    expect(await Promise.all(handles.map((chain) => chain.retry()))).toEqual([ERROR, ERROR]);
    expect(runs).toEqual([1, 2, 3, 2]);
  });

  describe("timers", () => {
    test("a sleep that fell due while nothing ran fires once, and does not begin anew", async () => {
      const clock = testClock({ now: 0 });
      const woke = [];
      const flow = sequential(
        (_, ctx) => ctx.sleep(1000),
        () => woke.push(clock.now()),
      );
      const runtime = processes({ flow }, { clock });
      const first = runtime();
      await first.chain("flow").execute();
      await clock.advance(5000);
      await first.close();
      expect(woke).toEqual([]);
      for (const each of [runtime(), runtime()]) each.work();
      await clock.advance("1 day");
      expect(woke).toEqual([5000]);
    });

    test("an answer after the deadline is stale, and one before it holds however late it is run", async () => {
      const clock = testClock();
      const flow = (_, ctx) =>
        ctx.ask("?", { n: z.number() }, { timeout: "1h", default: { n: 0 } });
      const runtime = processes({ flow }, { clock })();
      const [early, late] = [runtime.chain("flow"), runtime.chain("flow")];
      await Promise.all([early.execute(), late.execute()]);
      await early.resume({ n: 1 }, { wait: false });
      await clock.advance("1h");
      await expect(late.resume({ n: 1 })).rejects.toMatchObject(code("STALE_ANSWER"));
      expect(await runtime.requests()).toEqual([]);
      expect([await early.executeForResult(), await late.executeForResult()]).toEqual([
        { n: 1 },
        { n: 0 },
      ]);
    });

    test("a sleep fires beside a long step that an answer let in as the chain was letting go", async () => {
      const clock = testClock({ patience: 0 });
      const [long, woke] = [gate(), gate()];
      const flow = parallel([
        sequential(ask, long.wait),
        sequential((_, ctx) => ctx.sleep("1h"), woke.wait),
      ]);
      const store = connect()();
      const chain = runtimeFor({ flows: { flow }, store, clock }).chain("flow");
      const desk = runtimeFor({ store, clock });
      const commit = store.commit.bind(store);
      store.commit = async (lease, given) => {
        if (given.status !== PAUSE_FOR_INPUT) return commit(lease, given);
        await commit(lease, { ...given, release: undefined });
        await (await desk.open(chain.id)).resume({ n: 1 }, { wait: false });
        return "kept";
      };
      const running = chain.execute("x");
      await long.reached;
      await clock.advance("1h");
      await woke.reached;
      for (const each of [long, woke]) each.open();
      expect(await running).toBe(FINISHED_NORMAL);
    });
  });

  describe("workers", () => {
    test("two share a queue, each within its concurrency, and run every chain once", async () => {
      const held = gate();
      const started = [];
      const runtime = processes({
        flow: (n, ctx) => started.push([n, ctx.context]) && held.wait(),
      });
      const desk = runtime();
      for (let n = 0; n < 20; n++) await desk.chain("flow").execute(n, { wait: false });
      for (const context of ["a", "b"]) runtime({ context }).work({ concurrency: 3 });
      await expect
        .poll(() =>
          started
            .map(([, by]) => by)
            .sort()
            .join(""),
        )
        .toBe("aaabbb");
      held.open();
      await expect.poll(() => desk.list({ status: FINISHED_NORMAL })).toHaveLength(20);
      expect(started.map(([n]) => n).sort((a, b) => a - b)).toEqual([...Array(20).keys()]);
    });

    test("stop lets the running chain finish, and takes no other", async () => {
      const held = gate();
      const runtime = processes({ flow: held.wait })();
      for (const id of "ab") await runtime.chain("flow", { id }).execute(0, { wait: false });
      const worker = runtime.work({ concurrency: 1 });
      await held.reached;
      const stopped = worker.stop();
      held.open();
      await stopped;
      expect((await runtime.list()).map(({ status }) => status).sort()).toEqual([
        READY,
        FINISHED_NORMAL,
      ]);
    });

    test("stop cuts a step off at its timeout, and hands the chain over with no wait for the lease", async () => {
      const started = gate();
      const flow = (_, ctx) => ctx.context.result ?? (started.wait() && aborted(ctx.signal));
      const runtime = processes({ flow }, { lease: "1h" });
      const first = runtime();
      await first.chain("flow", { id: "c" }).execute(0, { wait: false });
      const worker = first.work();
      await started.reached;
      await worker.stop({ timeout: 10 });
      const next = await runtime({ context: { result: "second" } }).open("c");
      expect(await next.executeForResult(0)).toBe("second");
    });
  });

  test("a chain drained between reading an answer and acting on it goes on elsewhere", async () => {
    const store = connect();
    const chain = runtimeFor({ flows: { ask }, store: store() }).chain("ask");
    await chain.execute("x");
    await chain.resume({ n: 1 }, { wait: false });

    const slow = Object.create(store());
    const [firstRead, applied] = [gate(), gate()];
    const { inbox, commit } = slow;
    let reads = 0;
    slow.inbox = async (ids) => (reads++ > 0 || (await firstRead.wait())) && inbox.call(slow, ids);
    slow.commit = (lease, given) => {
      if (given.read) applied.open();
      if (given.release) firstRead.open(true);
      return commit.call(slow, lease, given);
    };
    const worker = runtimeFor({ flows: { ask }, store: slow }).work();
    await applied.wait();
    await worker.stop({ timeout: 0 });
    expect(await chain.executeForResult("x")).toBe(1);
  });

  test("close stops an endless chain between steps, and tells its caller", async () => {
    const rounds = [];
    const tick = (n) => rounds.push(n) && n + 1;
    const flow = loop(tick, { until: (_, ctx) => ctx.context.last, maxIterations: Infinity });
    const runtime = processes({ flow }, { lease: "1h" });
    const first = runtime();
    const running = first
      .chain("flow", { id: "c" })
      .execute(0)
      .catch((error) => error);
    await expect.poll(() => rounds.length).toBeGreaterThan(3);
    await first.close({ timeout: "50s" });
    expect((await running).message).toMatch(/runtime is closed/);
    await expect(first.open("c")).rejects.toMatchObject(code("INVALID_STATE"));
    const next = await runtime({ context: { last: true } }).open("c");
    expect(await next.executeForResult(0)).toBe(rounds.length);
  });

  test("list and requests filter and page, and prune takes only old finished chains", async () => {
    const clock = testClock();
    const runtime = processes(
      { ask, done: () => 1, fails: () => Promise.reject("no") },
      { clock },
    )();
    const chains = { a1: "ask", d1: "done", a2: "ask", f1: "fails", a3: "ask" };
    for (const [id, flow] of Object.entries(chains)) {
      await runtime.chain(flow, { id, labels: { id } }).execute(id);
    }
    const ids = async (options) => (await runtime.list(options)).map(({ labels }) => labels.id);
    expect(await ids({ status: PAUSE_FOR_INPUT, after: "a1", limit: 1 })).toEqual(["a2"]);
    expect(await ids({ status: [ERROR, FINISHED_NORMAL] })).toEqual(["d1", "f1"]);
    expect(await ids({ flow: "ask", newestFirst: true })).toEqual(["a3", "a2", "a1"]);

    const [first] = await runtime.requests({ limit: 1 });
    const chain = await runtime.open("a1");
    expect([first]).toEqual(chain.requests);
    await clock.advance("2 days");
    await chain.resume({ n: 1 });
    const rest = await runtime.requests({ after: first.id, flow: "ask" });
    expect(rest.map(({ question }) => question)).toEqual(["a2?", "a3?"]);

    expect(await runtime.prune({ olderThan: "1 day" })).toBe(1);
    expect(await runtime.prune({ olderThan: 0 })).toBe(1);
    expect(await ids()).toEqual(["a2", "f1", "a3"]);
    await expect(chain.refresh()).rejects.toMatchObject(code("CHAIN_NOT_FOUND"));
    await runtime.chain("ask", { id: "a1" }).execute("anew");
    expect(await chain.refresh()).toBe(PAUSE_FOR_INPUT);
  });
});

test("bad arguments are refused by name", async () => {
  const runtime = runtimeFor({ flows: { ask } });
  const refusals = [
    [() => new Runtime({ store: "chains.db" }), /store must be a Store/],
    [() => new Runtime({ lease: 0 }), /lease/],
    [() => new Runtime({ classes: [Date] }), /classes must be a record/],
    [() => new Runtime({ flow: {} }), /"flow"/],
    [() => runtime.chain("asc"), /no flow "asc".*"ask"/],
    [() => runtime.chain("ask", { id: "a\0b" }), /without NUL/],
    [() => runtime.chain("ask", { labels: { n: 1 } }), /labels must be/],
    [() => runtime.list({ status: "ERROR" }), /ChainStatus/],
    [() => runtime.list({ after: 5 }), /after/],
    [() => runtime.list({ limit: -1 }), /limit/],
    [() => runtime.prune({}), /olderThan/],
    [() => runtime.work({ concurrency: 0 }), /concurrency/],
    [() => sqlite("c.db", { sync: "off" }), /sync must be/],
  ];
  for (const [call, says] of refusals) await expect(async () => call()).rejects.toThrow(says);
});
