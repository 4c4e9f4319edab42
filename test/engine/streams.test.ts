import { loop, Message, Prompt, parallel, sequential, step } from "batonflow";
import { expect, it, vi } from "vitest";
import { aborted, collect, gate } from "../support/harness.js";

const turns = async (count) => {
  for (let turn = 0; turn < count; turn++) await new Promise(setImmediate);
};

it("yields pieces live from any depth, separable by path and id", async () => {
  const held = gate();
  const talker = (name) =>
    step(name, async (_, ctx) => {
      await ctx.write(`${name}1`);
      await held.wait();
      await ctx.write(`${name}2`);
      return new Message("assistant", `${name}1${name}2`);
    });
  const stream = sequential(sequential(parallel([talker("a"), talker("b")]))).runStream();
  const pieces = [];
  for await (const piece of stream) if (pieces.push(piece) === 2) held.open();
  expect(pieces).toHaveLength(4);
  for (const { id, path, text } of await stream.result) {
    const own = pieces.filter((piece) => piece.id === id && piece.path === path);
    expect(own.map((piece) => piece.text).join("")).toBe(text);
  }
});

it("yields a new Message whole, and not one that is only passed on", async () => {
  const reply = step("reply", () => new Message("assistant", "hello"));
  const flow = sequential(
    (prompt) => prompt.latest(),
    reply,
    (message) => message,
  );
  expect(await collect(flow.runStream(Prompt.from("hi")))).toMatchObject([
    { text: "hello", path: "sequential/reply" },
  ]);
});

it("tells readers which pieces a retry replaces", async () => {
  const flaky = step("flaky", { retry: { delay: 0 } }, (_, ctx) => {
    for (const text of ctx.attempt === 1 ? "abc" : "z") ctx.write(text);
    if (ctx.attempt === 1) throw new Error("cut");
  });
  const [a, b, c, z] = await collect(flaky.runStream());
  expect([b.id, c.id, z.replaces]).toEqual([a.id, a.id, a.id]);
  expect(z.id).not.toBe(a.id);
});

it("throws a failure after the pieces before it, with no unhandled rejection", async () => {
  const broken = step("broken", (_, ctx) => {
    ctx.write("half");
    throw new Error("boom");
  });
  broken.runStream();
  const stream = broken.runStream();
  await turns(2);
  const texts = [];
  const reading = (async () => {
    for await (const { text } of stream) texts.push(text);
  })();
  await expect(reading).rejects.toMatchObject({ code: "STEP_FAILED" });
  await expect(stream.result).rejects.toMatchObject({ code: "STEP_FAILED" });
  expect(texts).toEqual(["half"]);
});

it("cancels the run when the reader leaves", async () => {
  const after = vi.fn();
  const stream = sequential(
    (_, ctx) => ctx.write("a").then(() => aborted(ctx.signal)),
    after,
  ).runStream();
  for await (const _ of stream) break;
  await expect(stream.result).rejects.toMatchObject({ code: "CANCELLED" });
  expect(after).not.toHaveBeenCalled();
});

it("holds writers and further steps back for a slow reader", async () => {
  let made = 0;
  const writer = step("writer", async (_, ctx) => {
    while (!ctx.signal.aborted) await ctx.write(`${made++}`);
  });
  const messages = loop(() => new Message("assistant", `${made++}`), { maxIterations: Infinity });
  for (const flow of [writer, messages]) {
    made = 0;
    for await (const _ of flow.runStream()) {
      await turns(20);
      break;
    }
    expect(made).toBeLessThan(300);
  }
});

it("joins the pieces of a writer that does not wait, and loses none", async () => {
  const hasty = step("hasty", (_, ctx) => {
    for (let piece = 0; piece < 50_000; piece++) ctx.write("x");
    return "done";
  });
  const stream = hasty.runStream();
  expect(await stream.result).toBe("done");
  const pieces = await collect(stream);
  expect(pieces.length).toBeLessThan(5000);
  expect(pieces.map(({ text }) => text).join("")).toHaveLength(50_000);
});

it("streams an object of the user's through its runStream", async () => {
  const custom = {
    run: () => "unused",
    async *runStream() {
      yield* ["a", new Message("assistant", "b")];
    },
  };
  const stream = sequential(custom).runStream();
  expect((await collect(stream)).map(({ text }) => text)).toEqual(["a", "b"]);
  expect((await stream.result).text).toBe("ab");
});

it("makes a prompt of text, messages and prompts", () => {
  const prompt = Prompt.from(["one", Prompt.from(new Message("assistant", "two"))]);
  expect(prompt.messages.map(({ role }) => role)).toEqual(["user", "assistant"]);
  expect([prompt.latest().text, Prompt.from([]).latest()]).toEqual(["two", undefined]);
  expect(() => Prompt.from(3)).toThrow(/not a number/);
});
