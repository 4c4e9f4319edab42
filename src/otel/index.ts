import type { Attributes, Context, Span, Tracer } from "@opentelemetry/api";
import { type Middleware, stepOf } from "../chain/index.js";
import { checkOptions } from "../core/options.js";
import type { Usage } from "../core/usage.js";
import { type Frame, halted, report } from "../engine/index.js";
import { loadApi } from "./api.js";
import { describeCall, describeOutput } from "./conventions.js";

const { context, SpanKind, SpanStatusCode, trace } = loadApi();

export interface TracingOptions {
  /** Default: the global provider's tracer named "batonflow". */
  tracer?: Tracer;
  /** Also record prompts, replies, tool arguments and results, and error messages. Default false. */
  recordContent?: boolean;
}

function placeOf({ path, kind }: Frame, chainId: string): Attributes {
  return { "batonflow.chain.id": chainId, "batonflow.path": path, "batonflow.kind": kind };
}

/** What one attempt used, since a step's usage adds up over its attempts. */
function usageSince(before: Usage | undefined, now: Usage | undefined): Attributes {
  if (!now || now === before) return {};
  const added = (figure: "inputTokens" | "outputTokens" | "cost"): number | undefined =>
    now[figure] === undefined ? undefined : now[figure] - (before?.[figure] ?? 0);
  return {
    "gen_ai.usage.input_tokens": added("inputTokens"),
    "gen_ai.usage.output_tokens": added("outputTokens"),
    "batonflow.cost": added("cost"),
  };
}

function end(span: Span, outcome: unknown, withContent: boolean): void {
  const isDone = !halted(outcome) || outcome.kind === "exitLoop" || outcome.kind === "stop";
  span.setAttribute("batonflow.outcome", isDone ? "done" : outcome.kind);
  if (halted(outcome) && outcome.kind === "failed") {
    const { code, message, cause } = outcome.value;
    const status = (cause as { statusCode?: unknown } | undefined)?.statusCode;
    span.setAttribute("error.type", typeof status === "number" ? String(status) : code);
    // A message may quote a prompt or a reply.
    span.setStatus({ code: SpanStatusCode.ERROR, message: withContent ? message : code });
  }
  span.end();
}

/**
 * A middleware that makes a span for every step, agent, model call and tool call, inside spans for
 * the flow's constructors. A pause ends them all, so none stays open for days.
 */
export function tracing(options: TracingOptions = {}): Middleware {
  checkOptions("tracing", options, ["tracer", "recordContent"], "INVALID_ARGUMENT");
  const { tracer = trace.getTracer("batonflow"), recordContent = false } = options;
  const open = new WeakMap<Frame, Context>();

  /** A constructor passes through no middleware, so its span starts with its first step's. */
  const contextAbove = (step: Frame, chainId: string): Context => {
    const unopened: Frame[] = [];
    let frame = step.parent;
    for (; frame && !open.has(frame); frame = frame.parent)
      if (frame.node?.slots) unopened.push(frame);
    let parent = (frame && open.get(frame)) ?? context.active();
    for (const each of unopened.reverse()) {
      const name = each.node?.name ?? each.kind;
      const workflow = { "gen_ai.operation.name": "invoke_workflow", "gen_ai.agent.name": name };
      const attributes = { ...placeOf(each, chainId), ...(each.parent ? {} : workflow) };
      const span = tracer.startSpan(
        each.parent ? name : `invoke_workflow ${name}`,
        { attributes },
        parent,
      );
      parent = trace.setSpan(parent, span);
      open.set(each, parent);
      each.onSettle((outcome) => {
        open.delete(each);
        end(span, outcome, recordContent);
      });
    }
    return parent;
  };

  return (call, next) => {
    const step = stepOf(call.ctx);
    const { frame } = step;
    const { chainId, attempt } = call.ctx;
    // An outer middleware may go on after the step has timed out.
    if (step.isClosed) return next();
    const parent = contextAbove(frame, chainId);
    const [name, described] = describeCall(call, recordContent);
    const attributes = { ...placeOf(frame, chainId), "batonflow.attempt": attempt, ...described };
    const kind = call.kind === "model" ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const span = tracer.startSpan(name, { kind, attributes }, parent);
    const inside = trace.setSpan(parent, span);
    open.set(frame, inside);
    const before = step.usage;
    // `next` never returns from a pause, so the span ends with the attempt.
    step.onClose((outcome) => {
      open.delete(frame);
      try {
        if (call.kind === "model") span.setAttributes(usageSince(before, step.usage));
        span.setAttributes(
          halted(outcome) ? {} : describeOutput(call.kind, outcome, recordContent),
        );
      } catch (error) {
        report(frame.settings, error);
      }
      end(span, outcome, recordContent);
    });
    return context.with(inside, () => next());
  };
}
