import { Chain, loop, memoryStore, step } from "batonflow";
import { expect, onTestFinished, test, vi } from "vitest";
import { collect, gate } from "../support/harness.js";
import { appFor, eventsOf, refundFlow, serverFor } from "./support.js";

const ids = (events) => events.map(({ id }) => id);

test("a stream is live, spans a pause and ends with the chain", async () => {
  const { raw, post, runtime } = await serverFor({ refund: refundFlow().flow });
  await post("/chains", { flow: "refund", id: "c", input: { total: 5 } });
  const events = [];
  for await (const event of eventsOf(await raw("/chains/c/events"))) {
    events.push(event);
    if (event.type !== "request.open") continue;
    await post("/chains/c/resume", { request: event.request.id, variables: { approved: true } });
  }
  const stored = await collect((await runtime.open("c")).events());
  expect(events.map(({ id, type }) => [id, type])).toEqual(stored.map((e) => [e.seq, e.type]));
  expect(events.at(-1)).toMatchObject({ type: "chain.status", status: "FINISHED_NORMAL" });
});

test("a reader goes on from any event, and is told when none will follow", async () => {
  const { raw, post, paused, until } = appFor({ refund: refundFlow().flow });
  await paused("c");
  const present = await collect(eventsOf(await raw("/chains/c/events?follow=false")));
  expect(present.at(-1).status).toBe("PAUSE_FOR_INPUT");
  await post("/chains/c/cancel", {});
  const { seq } = await until("c", "FINISHED_ABNORMAL");
  const from = (last) => raw("/chains/c/events?after=1", { headers: { "last-event-id": last } });
  const all = Array.from({ length: seq }, (_, index) => index + 1);
  for (let last = 0; last < seq; last++) {
    expect(ids(await collect(eventsOf(await from(last))))).toEqual(all.slice(last));
  }
  expect([(await from(seq)).status, (await from("x")).status]).toEqual([204, 400]);
});

test("text cannot forge an event", async () => {
  const text = '\r\n\nid: 99\ndata: {"type":"forged"}\n\n\ud800';
  const { raw, post } = appFor({ writes: step("writes", (_, ctx) => ctx.write(text)) });
  await post("/chains", { flow: "writes", id: "c" });
  const events = await collect(eventsOf(await raw("/chains/c/events")));
  expect(events.find(({ type }) => type === "message.delta").text).toBe(text);
  expect(ids(events)).not.toContain(99);
});

test("a client that disconnects stops its stream, and not the chain", async () => {
  const held = gate();
  const streams = { opened: 0, ended: 0 };
  const { events } = Chain.prototype;
  const spy = vi.spyOn(Chain.prototype, "events").mockImplementation(async function* (options) {
    streams.opened++;
    try {
      yield* events.call(this, options);
    } finally {
      streams.ended++;
    }
  });
  onTestFinished(() => spy.mockRestore());
  const { raw, post, until } = await serverFor({ slow: step("slow", held.wait) });
  await post("/chains", { flow: "slow", id: "c" });
  for await (const { type } of eventsOf(await raw("/chains/c/events"))) {
    if (type === "step.start") break;
  }
  // The server has let go once the iterator that it was reading has ended.
  await expect.poll(() => streams).toEqual({ opened: 1, ended: 1 });
  held.open("done");
  expect((await until("c", "FINISHED_NORMAL")).result).toBe("done");
});

test("the journal is read only as fast as the client takes it", async () => {
  const store = memoryStore();
  const long = loop((n) => n + 1, { times: 2000 });
  const { raw, runtime } = appFor({ long }, {}, { store });
  await runtime.chain("long", { id: "c" }).execute(0);
  const entries = vi.spyOn(store, "entries");
  const events = eventsOf(await raw("/chains/c/events"));
  await events.next();
  await new Promise((resolve) => setTimeout(resolve, 50));
  expect(entries).toHaveBeenCalledTimes(1);
  expect((await collect(events)).length).toBeGreaterThan(4000);
});

test("a quiet stream is kept alive, and ends with its signal", async () => {
  const stop = new AbortController();
  const { raw, paused, get, worker } = appFor(
    { refund: refundFlow().flow },
    { signal: stop.signal },
  );
  await paused("c");
  await worker.stop();
  const { seq } = (await get("/chains/c")).body;
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const { body } = await raw(`/chains/c/events?after=${seq}`);
  const reader = body.getReader();
  await reader.read();
  const beat = reader.read();
  await vi.advanceTimersByTimeAsync(15_100);
  expect(new TextDecoder().decode((await beat).value)).toBe(":\n\n");
  stop.abort();
  expect((await reader.read()).done).toBe(true);
});
