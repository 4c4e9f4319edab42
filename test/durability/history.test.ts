import { agent, ChainStatus, loop, Message, memoryStore, sequential, step } from "batonflow";
import { scriptedModel } from "batonflow/testing";
import { stringify } from "devalue";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { gate, runtimeFor, STORES } from "../support/harness.js";

const kilobyte = (n) => `${n}`.padEnd(1024, "x");
const sentIn = async (chain) =>
  (await chain.steps()).filter(({ kind }) => kind === "model").map(({ input }) => input);

test("the journal keeps every write to memory, with the step that made it", async () => {
  const store = memoryStore();
  const write = (name, value) => step(name, (_, ctx) => ctx.memory.set("key", value));
  const add = step("add", (_, ctx) => ctx.memory.append("list", 3));
  const flow = sequential(write("first", 1), write("second", 2), add);
  await runtimeFor({ flows: { flow }, store })
    .chain("flow", { id: "c", memory: { key: 0 } })
    .execute();
  const entries = (await store.entries("c", 0, 100)).map((text) => JSON.parse(text));
  const names = new Map(
    entries.flatMap((entry) => entry[3].flatMap(([id, , , key]) => (key ? [[id, key]] : []))),
  );
  const writes = entries.flatMap((entry) => entry[7]?.writes ?? []);
  expect(writes.map(([by, ...rest]) => [names.get(by), ...rest])).toEqual([
    [undefined, "key", 0],
    ["first", "key", 1],
    ["second", "key", 2],
    ["add", "list", 3, 1],
  ]);
});

describe("what a model was sent", () => {
  /** A conversation whose every turn is run by a new runtime. */
  async function converse(turns, options, runtimeOptions = {}) {
    const store = memoryStore();
    const commit = vi.spyOn(store, "commit");
    const model = scriptedModel(() => kilobyte(model.calls.length));
    const chat = agent("chat", { model, conversation: "messages", ...options });
    const flow = loop(
      sequential((_, ctx) => ctx.waitFor("say"), chat),
      { times: turns },
    );
    const runtime = () => runtimeFor({ flows: { flow }, store, ...runtimeOptions });
    let chain = runtime().chain("flow", { id: "c" });
    await chain.execute();
    for (let turn = 0; turn < turns; turn++) {
      chain = await runtime().open("c");
      await chain.wakeUp("say", `turn ${turn}`);
    }
    const size = commit.mock.calls.reduce(
      (sum, [, { entry, blobs = [] }]) => sum + entry.length + blobs.join().length,
      0,
    );
    return { chain, model, size };
  }
  const rebuilds = (call, next) =>
    call.kind === "model"
      ? next({
          ...call.input,
          messages: call.input.messages.map((m) => new Message(m.role, m.parts)),
        })
      : next();

  test.each([
    ["a plain conversation", {}, {}],
    ["instructions that change", { instructions: (_, ctx) => `Round ${ctx.iteration}` }, {}],
    ["middleware that builds the messages anew", {}, { middleware: [rebuilds] }],
  ])("takes room in line with the turns, with %s", async (_, options, runtimeOptions) => {
    const few = await converse(10, options, runtimeOptions);
    const many = await converse(100, options, runtimeOptions);
    expect(many.size / few.size).toBeLessThan(11.5);
    const texts = (call) => call.messages.map(({ text }) => text);
    expect((await sentIn(many.chain)).map(texts)).toEqual(many.model.calls.map(texts));
  });

  test("holds fixed instructions once, also without a conversation", async () => {
    const options = { conversation: undefined, instructions: kilobyte(0).repeat(20) };
    const [few, many] = [await converse(2, options), await converse(12, options)];
    expect(many.size - few.size).toBeLessThan(60_000);
  });

  test("is read back whole, however each call differs from the one before", async () => {
    const lists = fc.array(fc.array(fc.nat(3), { maxLength: 25 }), { minLength: 1, maxLength: 8 });
    const check = async (edits, keeps) => {
      let last = [];
      const wanted = edits.map(
        (added, n) => (last = [...last.slice(0, keeps[n] ?? 99), ...added, 9]),
      );
      const toMessage = (n) => new Message(n === 0 ? "system" : "user", `text ${n}`);
      const replace = ({ kind, input, ctx }, next) =>
        kind === "model"
          ? next({ ...input, messages: wanted[ctx.iteration].map(toMessage) })
          : next();
      const flow = loop(agent("a", { model: scriptedModel(() => "ok") }), { times: wanted.length });
      const chain = runtimeFor({ flows: { flow }, middleware: [replace] }).chain("flow");
      await chain.executeForResult("hi");
      const read = (await sentIn(chain)).map(({ messages }) =>
        messages.map(({ text }) => +text.slice(5)),
      );
      expect(read).toEqual(wanted);
    };
    await fc.assert(fc.asyncProperty(lists, fc.array(fc.nat(40)), check), { seed: 1, numRuns: 60 });
  });

  test("is only a digest with recordRequests off, which is equal for equal requests", async () => {
    const flow = agent("a", { model: scriptedModel(() => "ok") });
    const runtime = runtimeFor({ flows: { flow }, recordRequests: false });
    const inputs = [];
    for (const text of ["one", "one", "two"]) {
      const chain = runtime.chain("flow");
      await chain.execute(text);
      inputs.push(...(await sentIn(chain)));
    }
    expect(inputs).toEqual([inputs[0], inputs[0], { digest: expect.any(String) }]);
    expect(inputs[2]).not.toEqual(inputs[0]);
  });
});

describe.each(STORES)("a post from a later release, on $name", ({ connect }) => {
  const unknown = { data: stringify({ type: "fromTheFuture" }), at: 0 };
  const kinds = async (store) =>
    (await store.inbox(["c"])).map(({ data }) => /fromTheFuture|wakeUp/.exec(data)[0]);

  test("stays in the inbox with all behind it, and a worker says why", async () => {
    const store = connect()();
    const errors = [];
    const flows = { flow: (_, ctx) => ctx.waitFor("go") };
    const runtime = runtimeFor({ flows, store, onError: (error) => errors.push(error.code) });
    const chain = runtime.chain("flow", { id: "c" });
    await chain.execute();
    await store.post("c", unknown);
    expect(await chain.wakeUp("go")).toBe(ChainStatus.PAUSE_FOR_WAKE_UP);
    runtime.work();
    await expect.poll(() => errors).toEqual(["STORE_INCOMPATIBLE"]);
    expect(await kinds(store)).toEqual(["fromTheFuture", "wakeUp"]);
  });

  test("that comes while the chain runs is left too, and the lease is given up", async () => {
    const store = connect()();
    const held = gate();
    const flow = sequential(step("work", held.wait), (_, ctx) => ctx.waitFor("go"));
    const chain = runtimeFor({ flows: { flow }, store }).chain("flow", { id: "c" });
    const running = chain.execute();
    await held.reached;
    await store.post("c", unknown);
    held.open();
    expect(await running).toBe(ChainStatus.PAUSE_FOR_WAKE_UP);
    expect(await kinds(store)).toEqual(["fromTheFuture"]);
    expect((await store.head("c")).lease).not.toBe("held");
  });
});
