import { SpanStatusCode } from "@opentelemetry/api";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { agent, Chain, parallel, sequential, step } from "batonflow";
import { tracing } from "batonflow/otel";
import { expect, it } from "vitest";
import { aborted, HOMES } from "../support/harness.js";
import { calls, payer, scriptedModel } from "./support.js";

function traced(options = {}) {
  const exporter = new InMemorySpanExporter();
  const started = [];
  const counter = {
    onStart: (span) => started.push(span),
    onEnd() {},
    forceFlush() {},
    shutdown() {},
  };
  const provider = new BasicTracerProvider({
    spanProcessors: [counter, new SimpleSpanProcessor(exporter)],
  });
  const lineage = (span) => {
    const parent = started.find(
      (each) => each.spanContext().spanId === span.parentSpanContext?.spanId,
    );
    return parent ? `${lineage(parent)} > ${span.name}` : span.name;
  };
  return {
    middleware: [tracing({ tracer: provider.getTracer("test"), ...options })],
    spans: started,
    outline: () =>
      started.map(
        (span) => `${lineage(span)}: ${span.ended && span.attributes["batonflow.outcome"]}`,
      ),
    recorded: () =>
      JSON.stringify(
        exporter.getFinishedSpans().map(({ attributes, status }) => [attributes, status]),
      ),
  };
}

function clerk(approval) {
  const usage = { inputTokens: 10, outputTokens: 5 };
  const model = scriptedModel([{ ...calls(["pay", { amount: 4711 }]), usage }, "private reply"]);
  return agent("clerk", {
    model,
    instructions: "private rules",
    tools: { pay: payer({ approval }).pay },
  });
}

it.each(HOMES)("nests spans like the flow, and ends them at a pause, $name", async ({ make }) => {
  const { middleware, outline } = traced();
  const { chain, reopen } = make(sequential(parallel([clerk(true)])).named("desk"), { middleware });
  await chain.execute("x");
  await (await reopen()).resume({ approved: true });
  const inner = "invoke_workflow desk > parallel > invoke_agent clerk";
  const above = (outcome) =>
    ["invoke_workflow desk", "invoke_workflow desk > parallel", inner].map(
      (name) => `${name}: ${outcome}`,
    );
  expect(outline()).toEqual([
    ...above("paused"),
    `${inner} > chat model: done`,
    ...above("done"),
    `${inner} > execute_tool pay: done`,
    `${inner} > chat model: done`,
  ]);
});

it("follows the GenAI conventions, with no content", async () => {
  const { middleware, spans, recorded } = traced();
  await clerk(false).run("private question", {
    middleware,
    modelOptions: { temperature: 0, headers: { key: "private" } },
  });
  expect(spans[1].attributes).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "scripted",
    "gen_ai.request.temperature": 0,
    "gen_ai.usage.input_tokens": 10,
    "gen_ai.usage.output_tokens": 5,
    "gen_ai.response.finish_reasons": ["tool_call"],
  });
  expect(spans[2].attributes).toMatchObject({
    "gen_ai.tool.name": "pay",
    "gen_ai.tool.call.id": "call_1_1",
  });
  expect(spans[3].attributes["gen_ai.usage.input_tokens"]).toBeUndefined();
  expect(recorded()).not.toMatch(/private|amount|paid/);
});

it("records content when asked to", async () => {
  const { middleware, recorded } = traced({ recordContent: true });
  await clerk(false).run("private question", { middleware });
  expect(recorded()).toMatch(/private rules.*private question.*paid 4711.*private reply/);
});

it("ends the spans of a failure and of the steps that it aborts", async () => {
  const { middleware, outline, spans, recorded } = traced();
  const fail = step("fail", { retry: { attempts: 2, delay: 1 } }, () =>
    Promise.reject(new Error("private")),
  );
  await new Chain(parallel([step("wait", (_, ctx) => aborted(ctx.signal)), fail]), {
    middleware,
  }).execute("x");
  const root = "invoke_workflow parallel";
  expect(spans[0].attributes).toMatchObject({
    "gen_ai.operation.name": "invoke_workflow",
    "gen_ai.agent.name": "parallel",
  });
  expect(outline()).toEqual([
    `${root}: failed`,
    `${root} > wait: aborted`,
    `${root} > fail: failed`,
    `${root} > fail: failed`,
  ]);
  expect(spans[0].status.code).toBe(SpanStatusCode.ERROR);
  expect(recorded()).not.toContain("private");
});
