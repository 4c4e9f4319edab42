import {
  Chain,
  ChainStatus,
  FlowError,
  forEach,
  loop,
  Message,
  memoryStore,
  parallel,
  SequentialChain,
  sequential,
  step,
} from "batonflow";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { collect, gate, HOMES, runtimeFor } from "../support/harness.js";

const ok = { ok: z.boolean() };

describe.each(HOMES)("a step's calls $name", ({ make }) => {
  it("keeps the order of the code between its writes and its children's", async () => {
    const add = (n, ctx) => {
      ctx.memory.append("list", n);
      ctx.memory.update("count", (count) => count + 1);
    };
    const { chain, reopen } = make(async (_, ctx) => {
      for (const [key, value] of [
        ["list", [0]],
        ["count", 0],
        ["own", 1],
      ])
        ctx.memory.set(key, value);
      await ctx.run(forEach(add, { concurrency: 1 }), [1, 2]);
      ctx.memory.append("list", 3);
      await ctx.once("more", () => add(4, ctx));
      ctx.memory.append("list", 5);
      await ctx.waitFor("go");
    });
    await chain.execute();
    expect((await reopen()).memory.getAll()).toEqual({ list: [0, 1, 2, 3, 4], count: 3 });
    await (await reopen()).wakeUp("go");
    expect((await reopen()).memory.getAll()).toEqual({
      list: [0, 1, 2, 3, 4, 5],
      count: 3,
      own: 1,
    });
  });

  it.each(["answer", "sleep"])(
    "keeps the winner of a race, the %s, at every entry",
    async (first) => {
      const effects = [];
      const { chain, reopen } = make(async (_, ctx) => {
        const winner = await Promise.race([
          ctx.ask("Ok?", ok).then(() => "answer"),
          ctx.sleep("1h").then(() => "sleep"),
        ]);
        await ctx.once(winner, () => effects.push(winner));
        await ctx.waitFor("shipped");
        return winner;
      });
      await chain.execute();
      const arrivals = [(c) => c.resume({ ok: true }), (c) => c.wakeUp()];
      for (const arrive of first === "answer" ? arrivals : arrivals.reverse())
        await arrive(await reopen());
      await (await reopen()).wakeUp("shipped");
      expect([(await reopen()).result, effects]).toEqual([first, [first]]);
    },
  );

  it("gives calls of one name their own results, though they were made out of order", async () => {
    const slow = gate();
    const { chain, reopen } = make((_, ctx) =>
      Promise.all(
        ["slow", "quick"].map(async (name) => {
          await ctx.once(name, name === "slow" ? slow.wait : () => {});
          const quote = await ctx.once("quote", () => `for ${name}`);
          slow.open();
          await ctx.waitFor(name);
          return quote;
        }),
      ),
    );
    await chain.execute();
    for (const name of ["slow", "quick"]) await (await reopen()).wakeUp(name);
    expect((await reopen()).result).toEqual(["for slow", "for quick"]);
  });

  it("lets an answered child go on while another call is still running", async () => {
    const slow = gate();
    const asks = sequential(
      (_, ctx) => ctx.ask("Ok?", ok),
      () => slow.open("freed") ?? "asked",
    );
    const { chain } = make((_, ctx) => Promise.all([ctx.run(asks, 0), ctx.run(slow.wait, 0)]), {
      onInput: (self) => self.resume({ ok: true }),
    });
    expect(await chain.executeForResult()).toEqual(["asked", "freed"]);
  });

  it("replays a call whose input the step went on to change", async () => {
    const { chain } = make(async (_, ctx) => {
      const messages = ["hi"];
      messages.push(await ctx.run((list) => `${list.length}`, messages));
      await ctx.waitFor("go");
      return messages;
    });
    await chain.execute();
    await chain.wakeUp("go");
    expect(chain.result).toEqual(["hi", "1"]);
  });

  it("counts the outer ctx, used in an inline child, as that child's", async () => {
    const { chain, reopen } = make(async (_, ctx) => {
      await ctx.run(async () => ctx.memory.append("log", 1), 0);
      return ctx.run(() => ctx.ask("Ok?", ok), 0);
    });
    expect(await chain.execute()).toBe(ChainStatus.PAUSE_FOR_INPUT);
    const later = await reopen();
    await later.resume({ ok: true });
    expect([later.result, later.memory.get("log")]).toEqual([{ ok: true }, [1]]);
  });

  it("gives a listener's answer to its own request when several fit", async () => {
    const onInput = (chain, _, { question }) => chain.resume({ ok: question === "a" });
    const { chain } = make(
      forEach((name, ctx) => ctx.ask(name, ok)),
      { onInput },
    );
    expect(await chain.executeForResult(["a", "b"])).toEqual([{ ok: true }, { ok: false }]);
  });

  it("lets a stop outrank an exitLoop beside it", async () => {
    const round = parallel([(_, ctx) => ctx.exitLoop(1), (_, ctx) => ctx.stop("stopped")]);
    expect(await make(sequential(loop(round), () => "went on")).chain.executeForResult()).toBe(
      "stopped",
    );
  });
});

it("lets an object of the user's filter the stream of a flow that pauses", async () => {
  const inner = step("inner", async (_, ctx) => {
    await ctx.write("a secret");
    await ctx.ask("Ok?", ok);
    await ctx.write(" kept");
  });
  const wrapper = {
    run: inner.run,
    async *runStream(input, options) {
      for await (const { text } of inner.runStream(input, options))
        yield text.replace("secret", "***");
    },
  };
  const stream = sequential(wrapper).runStream(0, {
    onInput: (chain) => chain.resume({ ok: true }),
  });
  expect((await collect(stream)).map(({ text }) => text)).toEqual(["a ***", " kept"]);
});

it("does not repeat, whole, a reply that was streamed inside once", async () => {
  const flow = step("a", async (_, ctx) => {
    await ctx.once("call", () => ctx.write("w"));
    return new Message("assistant", "w");
  });
  expect(await collect(flow.runStream())).toMatchObject([{ text: "w", path: "a" }]);
});

it("stops a writer that never looks at its signal when the reader leaves", async () => {
  const stopped = vi.fn();
  const flow = step("endless", async (_, ctx) => {
    try {
      for (;;) await ctx.write("a");
    } finally {
      stopped();
    }
  });
  for await (const _ of flow.runStream()) break;
  expect(stopped).toHaveBeenCalledOnce();
});

it("fails at its own path on the error of another chain, or on a frozen one", async () => {
  const inner = step("inner", () => Promise.reject(new Error("no")));
  await expect(step("outer", () => inner.run()).run()).rejects.toMatchObject({
    path: "outer",
    cause: { path: "inner" },
  });
  const frozen = Object.freeze(new FlowError("TIMEOUT", "late"));
  await expect(step("s", () => Promise.reject(frozen)).run()).rejects.toBe(frozen);
});

it("tells an inner chain's listener once, and shows it the outer memory", async () => {
  const inner = new SequentialChain(step("ask", (_, ctx) => ctx.ask("Ok?", ok)));
  const listener = vi.fn((chain) => chain.resume({ ok: true }));
  inner.onInput(listener);
  const outer = new SequentialChain(inner);
  await outer.execute();
  await new Chain(sequential(outer)).execute();
  expect(listener).toHaveBeenCalledTimes(2);
  expect(inner.memory.getAll()).toEqual({ ask: { ok: true } });
});

it("keeps an answer that was accepted just before a retry asked the question again", async () => {
  const store = memoryStore();
  const [failure, unread] = [gate(), gate()];
  const inbox = store.inbox.bind(store);
  store.inbox = (ids) => unread.wait().then(() => inbox(ids));
  const flaky = vi.fn(() => "ok").mockImplementationOnce(() => failure.wait().then(JSON.parse));
  const both = parallel([(_, ctx) => ctx.ask("Ok?", ok), flaky]);
  const flow = step("both", { retry: { delay: 0 } }, (_, ctx) => ctx.run(both, 0));
  const chain = runtimeFor({ store, flows: { flow } }).chain("flow");
  const opened = [];
  chain.on("request.open", ({ request }) => opened.push(request.id) === 2 && unread.open());
  const running = chain.execute();
  await expect.poll(() => opened).toHaveLength(1);
  await (await runtimeFor({ store }).open(chain.id)).resume({ ok: true }, { wait: false });
  failure.open();
  expect(await running).toBe(ChainStatus.FINISHED_NORMAL);
  expect([chain.result, opened.length]).toEqual([[{ ok: true }, "ok"], 2]);
});
