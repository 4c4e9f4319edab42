import { ChainStatus, memoryStore, parallel, sequential, step } from "batonflow";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { graph } from "../../src/flow/graph.js";
import { aborted, HOMES, runtimeFor } from "../support/harness.js";

const tag = (name) => step(name, (input) => `${input}${name}`);
const asks = step(
  "ask",
  async (input, ctx) => `${input}${(await ctx.ask("?", { v: z.string() })).v}`,
);
const edges = (text) => text.split(" ").map((pair) => ({ from: pair[0], to: pair[1] }));
const pass = (input) => input;

describe.each(HOMES)("a graph $name", ({ make }) => {
  it("joins branches of different lengths once, across a pause", async () => {
    const j = vi.fn(pass);
    const nodes = { s: tag("s"), a: tag("a"), b: asks, c: tag("c"), j };
    const { chain, reopen } = make(graph({ nodes, edges: edges("sa sb bc aj cj"), start: "s" }));
    expect(await chain.execute("")).toBe(ChainStatus.PAUSE_FOR_INPUT);
    expect(chain.requests[0].path).toBe("graph/@0/b/ask");
    expect(j).not.toHaveBeenCalled();
    const later = await reopen();
    await later.resume({ v: "!" });
    expect(later.result).toEqual({ a: "sa", c: "s!c" });
    expect(j).toHaveBeenCalledOnce();
  });

  it("does not wait for a branch that was not taken", async () => {
    const flow = graph({
      nodes: { s: pass, a: tag("a"), b: tag("b"), j: pass },
      edges: [
        { from: "s", to: "a", when: (text) => text === "x" },
        { from: "s", to: "b", otherwise: true },
        ...edges("aj bj"),
      ],
      start: "s",
    });
    expect(await make(flow).chain.executeForResult("x")).toEqual({ a: "xa" });
    expect(await make(flow).chain.executeForResult("y")).toEqual({ b: "yb" });
  });

  it("waits for a cycle that can still lead to the join", async () => {
    const flow = graph({
      nodes: { s: () => 0, x: () => "x", h: pass, b: (n) => n + 1, j: pass },
      edges: [
        ...edges("sx sh xj bh"),
        { from: "h", to: "b", when: (n) => n < 3 },
        { from: "h", to: "j", otherwise: true },
      ],
      start: "s",
    });
    expect(await make(flow).chain.executeForResult()).toEqual({ x: "x", h: 3 });
  });

  it("joins once in each round of a cycle", async () => {
    const flow = graph({
      nodes: { s: pass, a: (n) => n + 1, b: (n) => n * 2, j: ({ a, b }) => a + b },
      edges: [...edges("sa sb aj bj"), { from: "j", to: "s", when: (n) => n < 20 }],
      start: "s",
    });
    expect(await make(flow).chain.executeForResult(1)).toBe(40);
  });

  it("stops at the visit limit, and a retry allows as many again", async () => {
    const a = vi.fn((n) => n + 1);
    const again = [{ from: "a", to: "a", when: (n) => n < 8 }];
    const { chain, reopen } = make(graph({ nodes: { a }, edges: again, start: "a", maxVisits: 3 }));
    await chain.execute(0);
    expect([chain.error.code, a.mock.calls.length]).toEqual(["LOOP_LIMIT", 3]);
    expect(await (await reopen()).retry()).toBe(ChainStatus.ERROR);
    await (await reopen()).retry();
    expect([(await reopen()).result, a.mock.calls.length]).toEqual([8, 8]);
  });

  it("retries only the node that failed, and gives several ends by name", async () => {
    const a = vi.fn(() => "a");
    const b = vi.fn(() => "b").mockRejectedValueOnce(new Error("down"));
    const { chain, reopen } = make(graph({ nodes: { a, b }, edges: [], start: ["a", "b"] }));
    expect(await chain.execute()).toBe(ChainStatus.ERROR);
    await (await reopen()).retry();
    expect((await reopen()).result).toEqual({ a: "a", b: "b" });
    expect(a).toHaveBeenCalledOnce();
  });
});

describe("a changed graph", () => {
  const all = { s: tag("s"), a: tag("a"), w: asks, n: tag("n"), e: tag("e") };
  const build = (text) => {
    const nodes = Object.fromEntries(Object.entries(all).filter(([name]) => text.includes(name)));
    return graph({ nodes, edges: edges(text), start: text[0] });
  };
  const resumeOn = async (text) => {
    const store = memoryStore();
    await runtimeFor({ store, flows: { f: build("sa aw we") } })
      .chain("f", { id: "c" })
      .execute("");
    const chain = await runtimeFor({ store, flows: { f: build(text) } }).open("c");
    return chain.resume({ v: "!" }).then(
      () => chain.result,
      (error) => error.code,
    );
  };

  it("resumes when only what lies ahead differs", async () => {
    expect(await resumeOn("sa aw wn ne")).toBe("sa!ne");
  });

  it("resumes when it was reached, but a failure beside it kept it from starting", async () => {
    const store = memoryStore();
    const late = step("late", (input, ctx) =>
      aborted(ctx.signal)
        .catch(() => {})
        .then(() => input),
    );
    const deploy = (beside, ...more) => {
      const both = parallel([sequential(late, build("sa")), step("beside", beside)]);
      return runtimeFor({ store, flows: { f: sequential(both, ...more) } });
    };
    const first = deploy(() => Promise.reject(new Error("down"))).chain("f", { id: "c" });
    expect(await first.execute("")).toBe(ChainStatus.ERROR);
    const chain = await deploy(() => "b", tag("!")).open("c");
    await chain.retry();
    expect(chain.result).toBe("sa,b!");
  });

  it.each(["sa an nw we", "ns sa aw we", "sa aw sn we", "sw we", "sw wa ae"])(
    "is refused when it becomes %s",
    async (text) => expect(await resumeOn(text)).toBe("FLOW_CHANGED"),
  );
});

it.each([
  [{ edges: edges("ax") }, /"x", but its nodes are "a" and "b"/],
  [{ edges: [] }, /nothing leads to "b"/],
  [{ edges: edges("ab ab") }, /twice/],
  [{ edges: [["a", "b"]] }, /edges must be a list such as/],
  [{ edges: edges("ab"), start: "z" }, /start is "z"/],
])("a graph is checked when built: %j", (options, message) => {
  expect(() => graph({ nodes: { a: pass, b: pass }, start: "a", ...options })).toThrow(message);
});
