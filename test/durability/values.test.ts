import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ChainStatus, FlowError, Message, Prompt, sequential, step } from "batonflow";
import { sqlite } from "batonflow/sqlite";
import { describe, expect, test } from "vitest";
import { collect, runtimeFor, STORES, scratch } from "../support/harness.js";

const pause = step("pause", async (value, ctx) => {
  await ctx.waitFor("go");
  return value;
});

class Money {
  static type = "a static field must not be mistaken for an option";
  constructor(public cents) {}
  get euros() {
    return this.cents / 100;
  }
}

class Secret {
  #text;
  constructor(text) {
    this.#text = text;
  }
  reveal() {
    return this.#text;
  }
}

class HttpError extends Error {
  status = 503;
}

const classes = {
  Money,
  HttpError,
  Secret: { type: Secret, encode: (secret) => secret.reveal(), decode: (text) => new Secret(text) },
};

function nested(levels) {
  let value: unknown = 1;
  for (let level = 0; level < levels; level++) value = { value };
  return value;
}

const AWKWARD = `nul \0, half an emoji \ud83d, "quotes", | = # ' \u2028`;
const VALUES = {
  json: { list: [1, "two", null, { three: false }], empty: "" },
  "missing and odd numbers": [undefined, Number.NaN, -0, Infinity, 2n ** 70n, { gone: undefined }],
  "dates, maps and sets": new Map([[new Date(5), new Set([1n, new Map()])]]),
  bytes: [Uint8Array.of(0, 255), Buffer.from("pooled"), new Float32Array([1.5, 2]).subarray(1)],
  "a URL and a pattern": [new URL("https://example.com/a?b=1"), /a+/giu],
  "text that looks like the stored form": ["u", "#1", "=|1", "'"],
  "awkward text, short and long": [AWKWARD, AWKWARD.repeat(50), { [AWKWARD]: 1 }],
  "a __proto__ key": JSON.parse('{"__proto__": {"admin": true}}'),
  "messages and prompts": [new Message("user", "Hi"), Prompt.from("Hello")],
  "registered classes": [new Money(250), new Map([["price", new Money(1)]])],
  "500 levels": nested(499),
  undefined: undefined,
  "a bare u": "u",
  "minus zero": -0,
};

describe.each(STORES)("on $name", ({ connect }) => {
  function runtimes(flow, options = {}) {
    const store = connect();
    return (over = {}) =>
      runtimeFor({ flows: { flow }, store: store(), classes, ...options, ...over });
  }

  async function afterPause(value) {
    const runtime = runtimes(sequential(() => value, pause));
    await runtime().chain("flow", { id: "c" }).execute();
    await (await runtime().open("c")).wakeUp("go");
    return (await runtime().open("c")).result;
  }

  test.each(Object.entries(VALUES))("%s come back by every road", async (_, value) => {
    const echo = step("echo", async (input, ctx) => {
      ctx.emit("seen", input);
      const payload = await ctx.waitFor("go");
      ctx.memory.set("set", input);
      ctx.memory.append("list", input);
      return [input, payload];
    });
    const runtime = runtimes(echo);
    await runtime().chain("flow", { id: "c" }).execute(value);
    await (await runtime({ flows: {} }).open("c")).wakeUp("go", value);
    const chain = runtime().chain("flow", { id: "c" });
    await chain.execute(value);
    await chain.refresh();
    expect(chain.result).toStrictEqual([value, value]);
    expect(chain.memory.getAll()).toStrictEqual({ set: value, list: [value] });
    const { data } = (await collect(chain.events())).find(({ type }) => type === "custom");
    expect(data).toStrictEqual(value);
  });

  test("cycles and shared parts keep their shape, also through a class", async () => {
    const money = new Money(1);
    const shared = { money };
    money.owner = shared;
    const [a, b, c] = await afterPause([money, shared, shared]);
    expect([a.owner === b, b === c, b.money === a, a.euros]).toEqual([true, true, true, 0.01]);
  });

  test("a class with private state goes through its own encode and decode", async () => {
    expect((await afterPause({ key: new Secret("") })).key.reveal()).toBe("");
  });

  test("an error keeps its name, message, cause, fields and registered class", async () => {
    const thrown = Object.assign(new HttpError("down", { cause: new TypeError("socket") }), {
      retry: () => "a function is left out",
    });
    thrown.self = thrown;
    const runtime = runtimes(() => Promise.reject(thrown));
    await runtime().chain("flow", { id: "c" }).execute();
    const { error } = await runtime().open("c");
    expect(error).toBeInstanceOf(FlowError);
    expect(error.cause).toBeInstanceOf(HttpError);
    expect(error.cause).toMatchObject({ message: "down", status: 503, stack: thrown.stack });
    expect(error.cause.cause).toStrictEqual(new TypeError("socket"));
  });

  test.each([
    [{ order: { items: [{ save() {} }] } }, /order\.items\[0\]\.save is a function/],
    [{ client: new (class Client {})() }, /client is .*Client/],
    [{ later: Promise.resolve() }, /later/],
    [{ tag: Symbol("x") }, /tag/],
    [{ rows: new (class Rows extends Array {})() }, /rows is an instance of Rows/],
    [{ weak: new WeakMap() }, /weak/],
  ])("what cannot be stored fails the step that made it: %o", async (value, says) => {
    let runs = 0;
    const make = step("make", { retry: { attempts: 3 } }, () => ++runs && value);
    const chain = runtimes(sequential(make, pause))().chain("flow");
    expect(await chain.execute()).toBe(ChainStatus.ERROR);
    expect(chain.error).toMatchObject({ code: "NOT_STORABLE", path: "sequential/make" });
    expect(chain.error.message).toMatch(says);
    expect(runs).toBe(1);
  });

  test("an input or a payload that cannot be stored is refused, and nothing is stored", async () => {
    const runtime = runtimes(pause)();
    const chain = runtime.chain("flow");
    await expect(chain.execute({ f() {} })).rejects.toMatchObject({ code: "NOT_STORABLE" });
    expect(await runtime.list()).toEqual([]);
    await chain.execute(1);
    await expect(chain.wakeUp("go", () => {})).rejects.toMatchObject({ code: "NOT_STORABLE" });
    expect(await chain.wakeUp("go")).toBe(ChainStatus.FINISHED_NORMAL);
  });

  test("without its class a chain can be read but not resumed, and stays as it was", async () => {
    const runtime = runtimes(pause);
    await runtime()
      .chain("flow", { id: "c", memory: { price: new Money(5) } })
      .execute();
    const chain = await runtime({ classes: {} }).open("c");
    expect(chain.memory.get("price")).toStrictEqual({ cents: 5 });
    await expect(chain.wakeUp("go")).rejects.toThrow(/"Money". Register that class/);
    expect((await runtime().open("c")).status).toBe(ChainStatus.PAUSE_FOR_WAKE_UP);
  });

  test("changing a value after handing it over changes nothing", async () => {
    const input = { items: [1] };
    const seen = [];
    const meddle = step("meddle", { retry: { delay: 0 } }, ({ items }, ctx) => {
      seen.push(items.length);
      items.push(2);
      if (ctx.attempt === 1) throw new Error("again");
      return items;
    });
    const chain = runtimes(meddle)().chain("flow");
    const running = chain.execute(input);
    input.items.push("late");
    await running;
    chain.result.push(3);
    expect([seen, chain.result]).toEqual([
      [1, 1],
      [1, 2],
    ]);
  });

  test.each([
    { limit: "valueSize", flow: () => "x".repeat(2000) },
    {
      limit: "valueSize",
      flow: (_, ctx) => ctx.memory.set("k", ["x".repeat(600), "y".repeat(600)]),
    },
    { limit: "eventSize", flow: (_, ctx) => ctx.emit("big", { text: "x".repeat(2000) }) },
    { limit: "eventSize", flow: (_, ctx) => ctx.write("x".repeat(2000)) },
  ])("limits.$limit refuses by name, and raising it lets a retry pass", async ({ limit, flow }) => {
    const runtime = runtimes(flow);
    const chain = runtime({ limits: { [limit]: 1000 } }).chain("flow");
    await chain.execute();
    expect(chain.error.code).toBe("LIMIT_EXCEEDED");
    expect(chain.error.message).toContain(`limits.${limit}`);
    expect(await (await runtime().open(chain.id)).retry()).toBe(ChainStatus.FINISHED_NORMAL);
  });

  test("endless recursion and bottomless values are refused, not a stack overflow", async () => {
    const again = step("again", (_, ctx) => ctx.run(again, 0));
    const cases = [again, () => nested(501), () => nested(100_000)];
    for (const flow of cases) {
      const chain = runtimes(flow, { limits: { depth: 50 } })().chain("flow");
      await chain.execute();
      expect(chain.error.code).toBe("LIMIT_EXCEEDED");
      expect(chain.error.message).toMatch(/nested more than 500? levels/);
    }
  });
});

test("context and modelOptions are nowhere in the file", async () => {
  const file = join(scratch(), "c.db");
  const flow = sequential((_, ctx) => `visible ${ctx.context.key.length}`, pause);
  const runtime = runtimeFor({
    flows: { flow },
    store: sqlite(file),
    context: { key: "s3cret-a" },
  });
  const own = { context: { other: "s3cret-b" }, modelOptions: { headers: { key: "s3cret-c" } } };
  await runtime.chain("flow", own).execute();
  await runtime.close();
  expect(readFileSync(file, "latin1")).toContain("visible 8");
  expect(readFileSync(file, "latin1")).not.toContain("s3cret");
});
