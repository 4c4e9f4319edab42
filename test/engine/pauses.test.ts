import { ChainStatus, forEach, loop, parallel, sequential, step } from "batonflow";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { collect, gate, HOMES } from "../support/harness.js";

const { PAUSE_FOR_INPUT, PAUSE_FOR_WAKE_UP, FINISHED_NORMAL, ERROR } = ChainStatus;
const asks = (name, field = "ok") =>
  step(name, async (_, ctx) => (await ctx.ask(`${name}?`, { [field]: z.boolean() }))[field]);

describe.each(HOMES)("pauses $name", ({ make }) => {
  it("keeps its place in nested sequences", async () => {
    const [a, b, c] = [vi.fn(() => 1), vi.fn(() => 2), vi.fn((ok) => `got ${ok}`)];
    const { chain, reopen } = make(sequential(a, sequential(b, asks("ask"), c)));
    expect(await chain.execute()).toBe(PAUSE_FOR_INPUT);
    const later = await reopen();
    expect(later.requests).toMatchObject([
      {
        chainId: chain.id,
        path: "sequential/sequential/ask",
        question: "ask?",
        parameters: [{ name: "ok", required: true, schema: { type: "boolean" } }],
      },
    ]);
    expect(await later.resume({ ok: false })).toBe(FINISHED_NORMAL);
    expect((await reopen()).result).toBe("got false");
    for (const fn of [a, b, c]) expect(fn).toHaveBeenCalledOnce();
  });

  it("stays paused until every parallel question is answered", async () => {
    const d = vi.fn((both) => both);
    const { chain, reopen } = make(sequential(parallel([asks("a", "a"), asks("b", "b")]), d));
    await chain.execute();
    const second = await reopen();
    expect(await second.resume({ b: true })).toBe(PAUSE_FOR_INPUT);
    expect(second.requests.map((request) => request.question)).toEqual(["a?"]);
    const third = await reopen();
    await third.resume({ a: false });
    expect(third.result).toEqual([false, true]);
    expect(d).toHaveBeenCalledOnce();
  });

  it("gives an answer only to the item that asked, which frees its slot meanwhile", async () => {
    const seen = [];
    const body = async (n, ctx) => {
      seen.push(n);
      return n === 2 ? (await ctx.ask("Two?", { v: z.number() })).v : n;
    };
    const { chain, reopen } = make(forEach(body, { concurrency: 1 }));
    await chain.execute([1, 2, 3]);
    expect(seen).toEqual([1, 2, 3]);
    const later = await reopen();
    await later.resume({ v: 0 });
    expect(later.result).toEqual([1, 0, 3]);
    expect(seen).toEqual([1, 2, 3, 2]);
  });

  it("holds later calls behind a paused child, and runs no catch or finally", async () => {
    const log = [];
    const parent = async (_, ctx) => {
      try {
        await ctx.run(asks("a"), 1);
        await ctx.run(() => log.push("b"), 2);
      } catch {
        log.push("catch");
      } finally {
        log.push("finally");
      }
    };
    const { chain, reopen } = make(parent);
    await chain.execute();
    expect(log).toEqual([]);
    await (await reopen()).resume({ ok: true });
    expect(log).toEqual(["b", "finally"]);
  });

  it("fails the parent when a child throws after its pause", async () => {
    const child = sequential(asks("a"), () => Promise.reject(new Error("late")));
    const { chain, reopen } = make((_, ctx) => ctx.run(child, 1));
    await chain.execute();
    expect(await (await reopen()).resume({ ok: true })).toBe(ERROR);
    const { error } = await reopen();
    expect(error).toMatchObject({ code: "STEP_FAILED", path: "step/sequential/step" });
    expect(error.cause.message).toBe("late");
  });

  it("gives concurrent questions their own answers, in any order", async () => {
    const mail = vi.fn(async () => "sent");
    const { chain, reopen } = make((_, ctx) =>
      Promise.all([
        ctx.ask("First?", { v: z.string() }),
        ctx.once("mail", mail),
        ctx.ask("Second?", { v: z.string() }),
      ]),
    );
    await chain.execute();
    expect(mail).toHaveBeenCalledOnce();
    const [first, second] = chain.requests;
    await expect(chain.resume({ v: "" })).rejects.toMatchObject({ code: "AMBIGUOUS_ANSWER" });
    await (await reopen()).resume({ v: "2" }, { request: second.id });
    await (await reopen()).resume({ v: "" }, { request: first.id });
    expect((await reopen()).result).toEqual([{ v: "" }, "sent", { v: "2" }]);
    expect(mail).toHaveBeenCalledOnce();
  });

  it("refuses an answer to an earlier round", async () => {
    const { chain } = make(loop(asks("review"), { until: (ok) => ok }));
    await chain.execute();
    const [{ id }] = chain.requests;
    await chain.resume({ ok: false });
    const late = chain.resume({ ok: true }, { request: id });
    await expect(late).rejects.toMatchObject({ code: "STALE_ANSWER" });
    expect(chain.requests).toMatchObject([{ path: "loop/@1/review" }]);
  });

  it("never applies the loser of a race to the next round's question", async () => {
    const { chain, reopen } = make(loop(asks("review"), { until: (ok) => ok }));
    await chain.execute();
    const other = await reopen();
    const results = await Promise.allSettled([
      chain.resume({ ok: false }),
      other.resume({ ok: false }),
    ]);
    expect(results.map(({ reason }) => reason?.code).sort()).toEqual(["STALE_ANSWER", undefined]);
    expect((await reopen()).requests).toMatchObject([{ path: "loop/@1/review" }]);
  });

  it.each([[{ ok: "yes" }], [{}], [{ ok: true, extra: 1 }], [null]])(
    "keeps the request open after the wrong answer %j",
    async (answer) => {
      const { chain, reopen } = make(asks("a"));
      await chain.execute();
      await expect(chain.resume(answer)).rejects.toMatchObject({ code: "INVALID_ANSWER" });
      expect((await reopen()).requests).toEqual(chain.requests);
      expect(await chain.resume({ ok: true })).toBe(FINISHED_NORMAL);
      await expect(chain.resume({ ok: true })).rejects.toMatchObject({ code: "STALE_ANSWER" });
    },
  );

  it("reopens with the reason when the full schema refuses", async () => {
    const even = z.number().refine((n) => n % 2 === 0, "must be even");
    const { chain } = make((_, ctx) => ctx.ask("Number?", { n: even }));
    await chain.execute();
    expect(await chain.resume({ n: 1 })).toBe(PAUSE_FOR_INPUT);
    expect(chain.requests[0].reason).toContain("must be even");
    await chain.resume({ n: 2 });
    expect(chain.result).toEqual({ n: 2 });
  });

  it("asks again, saying why, when the question has changed", async () => {
    let amount = 10;
    const { chain } = make((_, ctx) => ctx.ask(`Refund ${amount}?`, { ok: z.boolean() }));
    await chain.execute();
    amount = 9000;
    await chain.resume({ ok: true });
    expect(chain.requests).toMatchObject([
      { question: "Refund 9000?", reason: expect.stringMatching(/changed/) },
    ]);
  });

  it("takes an answer while a sibling still runs", async () => {
    const [slow, after] = [gate(), gate()];
    const { chain, reopen } = make(parallel([sequential(asks("a"), after.wait), slow.wait]));
    const running = chain.execute();
    await slow.reached;
    await expect.poll(async () => (await reopen()).requests).toHaveLength(1);
    const resumed = (await reopen()).resume({ ok: true });
    await after.reached;
    after.open(1);
    slow.open(2);
    expect([await running, await resumed]).toEqual([FINISHED_NORMAL, FINISHED_NORMAL]);
  });

  it("asks for a parameter once for each chain, before the step starts", async () => {
    const body = vi.fn((_, ctx) => ctx.parameters.size);
    const needs = (name) =>
      step(name, { parameters: { size: z.string().transform(Number) } }, body);
    const { chain, reopen } = make(sequential(parallel([needs("a"), needs("b")]), needs("c")));
    await chain.execute();
    expect(body).not.toHaveBeenCalled();
    const later = await reopen();
    expect(await later.resume({ size: "7" })).toBe(FINISHED_NORMAL);
    expect([later.result, later.memory.getAll(), later.requests]).toEqual([7, { size: "7" }, []]);
  });

  it("does not repeat emits and writes after a pause", async () => {
    const { chain, reopen } = make(async (_, ctx) => {
      await ctx.once("inner", () => ctx.emit("note", 0));
      ctx.emit("note", 1);
      ctx.write("a");
      await ctx.waitFor("go");
      ctx.emit("note", 2);
      ctx.write("b");
    });
    expect(await chain.execute()).toBe(PAUSE_FOR_WAKE_UP);
    await (await reopen()).wakeUp("go");
    const events = await collect((await reopen()).events());
    const of = (type) => events.filter((event) => event.type === type);
    expect(of("custom").map(({ data }) => data)).toEqual([0, 1, 2]);
    expect(of("message.delta").map(({ text }) => text)).toEqual(["a", "b"]);
    expect(of("message.finish")).toMatchObject([
      { message: { text: "ab", id: of("message.delta")[0].messageId } },
    ]);
    expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
  });

  it("keeps early wake-ups, and consumes each once, in order", async () => {
    const take = async (list, ctx) => [...list, await ctx.waitFor("item")];
    const start = (_, ctx) => ctx.sleep("3 days").then(() => []);
    const { chain, reopen } = make(sequential(start, loop(take, { times: 3 })));
    await chain.execute();
    await expect(chain.wakeUp(undefined, 0)).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    await chain.wakeUp("item", 1);
    await (await reopen()).wakeUp("item", 2);
    expect(await (await reopen()).wakeUp()).toBe(PAUSE_FOR_WAKE_UP);
    await (await reopen()).wakeUp("item", 3);
    expect((await reopen()).result).toEqual([1, 2, 3]);
  });

  it("waits through sleeps and deadlines for a result", async () => {
    const { chain } = make(async (_, ctx) => {
      await ctx.sleep(5);
      return ctx.waitFor("never", { timeout: 5 }).catch((error) => error.code);
    });
    expect(await chain.executeForResult()).toBe("TIMEOUT");
  });

  it("gives the default at the deadline, though a listener never returns", async () => {
    const ask = (_, ctx) =>
      ctx.ask("Ok?", { ok: z.boolean() }, { timeout: 20, default: { ok: false } });
    const { chain } = make(ask, { onInput: () => new Promise(() => {}) });
    expect(await chain.executeForResult()).toEqual({ ok: false });
  });

  it("lets an input listener resume, awaited or not, and execute waits for it", async () => {
    const flow = sequential(parallel([asks("a"), asks("b")]), asks("c"));
    const awaited = vi.fn((chain, _, { id }) => chain.resume({ ok: true }, { request: id }));
    for (const onInput of [awaited, (...args) => void awaited(...args)]) {
      expect(await make(flow, { onInput }).chain.execute()).toBe(FINISHED_NORMAL);
    }
    expect(awaited).toHaveBeenCalledTimes(6);
  });

  it("rejects with PAUSED, and a chain to resume, when nobody answers", async () => {
    const error = await make(asks("a"))
      .chain.executeForResult()
      .catch((thrown) => thrown);
    expect(error.code).toBe("PAUSED");
    expect(await error.chain.resume({ ok: true })).toBe(FINISHED_NORMAL);
  });
});
