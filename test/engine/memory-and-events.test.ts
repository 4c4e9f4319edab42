import {
  branch,
  ChainStatus,
  forEach,
  LoopChain,
  loop,
  ParallelChain,
  parallel,
  SequentialChain,
  sequential,
  step,
} from "batonflow";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { collect, HOMES } from "../support/harness.js";

const tick = () => new Promise((resolve) => setTimeout(resolve, 1));

describe.each(HOMES)("memory $name", ({ make }) => {
  it("loses no append or update between parallel steps", async () => {
    const { chain, reopen } = make(
      forEach(async (n, ctx) => {
        ctx.memory.append("list", n);
        ctx.memory.update("sum", (sum = 0) => sum + n);
        await tick();
      }),
    );
    await chain.execute([1, 2, 3, 4]);
    const { list, sum } = (await reopen()).memory.getAll();
    expect([list.toSorted(), sum]).toEqual([[1, 2, 3, 4], 10]);
  });

  it("shows a step's writes to it and its children, and to others once it finishes", async () => {
    const read = (_, ctx) => ctx.memory.get("draft");
    const writer = async (_, ctx) => {
      ctx.memory.set("draft", 1);
      const seen = [read(_, ctx), await ctx.run(read, 0)];
      await ctx.waitFor("go");
      return seen;
    };
    const { chain } = make(parallel([writer, sequential(tick, read)]));
    await chain.execute();
    expect(chain.memory.getAll()).toEqual({});
    await chain.wakeUp("go");
    expect([chain.result, chain.memory.getAll()]).toEqual([[[1, 1], undefined], { draft: 1 }]);
  });

  it("commits the writes inside once with that call, and no others", async () => {
    const { chain, reopen } = make(async (_, ctx) => {
      const write = (name) => tick().then(() => ctx.memory.append("log", name));
      const failing = ctx.once("b", () => write("b").then(() => Promise.reject(new Error("no"))));
      await Promise.allSettled([ctx.once("a", () => write("a")), failing, write("body")]);
      await ctx.waitFor("go");
    });
    await chain.execute();
    expect((await reopen()).memory.get("log")).toEqual(["a"]);
    await (await reopen()).wakeUp("go");
    expect((await reopen()).memory.get("log")).toEqual(["a", "body"]);
  });

  it("never changes a list that it was given or has handed out", async () => {
    const given = ["first"];
    const add = (_, ctx) => {
      ctx.memory.append("list", "more");
    };
    const read = step("read", { saveAs: "seen" }, (_, ctx) => ctx.memory.get("list"));
    const { chain } = make(sequential(add, read, add), { memory: { list: given } });
    await chain.execute();
    expect([
      given.length,
      chain.memory.get("seen").length,
      chain.memory.get("list").length,
    ]).toEqual([1, 2, 3]);
  });
});

describe.each(HOMES)("events $name", ({ make }) => {
  it("come in the documented order, the same live as from the log", async () => {
    const ask = step("ask", async (_, ctx) => {
      await ctx.ask("?", { v: z.number() });
      ctx.emit("asked", new Date(0));
    });
    const live = [];
    const flow = branch(() => "k", { k: loop(ask, { times: 1 }) });
    const { chain } = make(flow, { onEvent: (event) => live.push(event) });
    await chain.execute();
    await chain.resume({ v: 1 }, { by: "reviewer" });
    expect(
      live.map((event) => `${event.type} ${event.name ?? ChainStatus[event.status] ?? ""}`.trim()),
    ).toEqual([
      "chain.status START",
      "step.start condition",
      "step.finish condition",
      "branch.select",
      "loop.iteration",
      "step.start ask",
      "request.open",
      "step.pause ask",
      "chain.status PAUSE_FOR_INPUT",
      "request.close",
      "chain.status START",
      "step.start ask",
      "custom asked",
      "step.finish ask",
      "chain.status FINISHED_NORMAL",
    ]);
    expect(live[9]).toMatchObject({ reason: "answered", by: "reviewer", variables: { v: 1 } });
    expect(await collect(chain.events())).toEqual(live);
    expect(await collect(chain.events({ after: 11 }))).toEqual(live.slice(11));
  });

  it("can be followed across a pause until the chain is final", async () => {
    const { chain, reopen } = make((_, ctx) => ctx.waitFor("go"));
    await chain.execute();
    const followed = collect((await reopen()).events({ follow: true }));
    await chain.wakeUp("go");
    expect(await followed).toEqual(await collect(chain.events()));
  });

  it("reports a listener that throws, which harms nothing", async () => {
    const onError = vi.fn();
    const { chain } = make(() => 1, { onError });
    chain.on("step.start", () => JSON.parse("{"));
    chain.on("step.finish", () => Promise.reject(new Error("late")));
    const removed = vi.fn();
    chain.on(removed)();
    expect(await chain.executeForResult()).toBe(1);
    await expect.poll(() => onError.mock.calls.length).toBe(2);
    expect(removed).not.toHaveBeenCalled();
  });

  it("lets a step perceive, once each, what others published since it last ran", async () => {
    const resident = (name) =>
      step(name, { perceives: ["said"] }, (_, ctx) => {
        ctx.memory.append(
          name,
          ctx.perceived.map(({ data }) => data),
        );
        ctx.emit("said", `${name}${ctx.iteration}`);
        ctx.emit("ignored");
      });
    const { chain, reopen } = make(
      loop(sequential(resident("a"), resident("b")), { times: 3, interval: "1h" }),
    );
    await chain.execute();
    await (await reopen()).wakeUp();
    await (await reopen()).wakeUp();
    expect((await reopen()).memory.getAll()).toEqual({
      a: [[], ["b0"], ["b1"]],
      b: [["a0"], ["a1"], ["a2"]],
    });
  });

  it("runs middleware around each attempt, outermost first", async () => {
    const wrap = (mark) => async (call, next) => `${mark}(${await next(`${call.input}${mark}`)})`;
    const { chain } = make(
      step("s", (text) => text),
      { middleware: [wrap("a"), wrap("b")] },
    );
    expect(await chain.executeForResult("")).toBe("a(b(ab))");
  });

  it("runs a chain builder like any flow, with memory shared at every depth", async () => {
    const add = (name) => step(name, (_, ctx) => ctx.memory.get("base") + name);
    const inner = new ParallelChain(add("b"), new LoopChain(add("c"), (x) => x, { times: 2 }));
    const { chain, reopen } = make(new SequentialChain(add("a")).addNode(inner));
    expect(await chain.executeForResult({ base: "_" })).toEqual(["_b", "_c"]);
    expect((await reopen()).memory.getAll()).toEqual({ base: "_", a: "_a", b: "_b", c: "_c" });
  });
});

describe("chain builders", () => {
  it("lets an inner chain hear and answer its own part only", async () => {
    const inner = new SequentialChain();
    const outer = new SequentialChain(
      step("before", () => 1),
      inner,
    );
    inner.addNode(
      step("inside", { parameters: { city: z.string() } }, (_, ctx) => ctx.parameters.city),
    );
    const heard = [];
    inner.on("step.finish", ({ name }) => heard.push(name));
    inner.onInput((chain, [parameter]) => chain.resume({ [parameter.name]: "Oslo" }));
    expect(await outer.executeForResult({})).toBe("Oslo");
    expect(heard).toEqual(["inside"]);
    expect(() => outer.addNode(() => 1)).toThrow(/no node can be added/);
  });

  it("is READY, then START, and never starts twice", async () => {
    const body = vi.fn(tick);
    const chain = new SequentialChain(body, { id: "one" });
    expect([chain.id, chain.status]).toEqual(["one", ChainStatus.READY]);
    const runs = [chain.execute({ n: 1 }), chain.execute({ n: 1 })];
    expect(chain.status).toBe(ChainStatus.START);
    expect(await Promise.all(runs)).toEqual([10, 10]);
    await expect(chain.execute({ n: 2 })).rejects.toMatchObject({ code: "CHAIN_EXISTS" });
    expect(body).toHaveBeenCalledOnce();
  });

  it("keeps its own timers", async () => {
    const chain = new SequentialChain((_, ctx) => ctx.sleep(5));
    await chain.execute();
    await expect.poll(() => chain.status).toBe(ChainStatus.FINISHED_NORMAL);
  });
});
