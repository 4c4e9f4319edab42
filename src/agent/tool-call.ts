import { type ErrorCode, FlowError, messageOf, quoteAll } from "../core/errors.js";
import { Message, type Part } from "../core/message.js";
import { validate } from "../core/schema.js";
import { toFlow } from "../engine/flow.js";
import { attemptOf, type Context } from "../engine/step/context.js";
import { stepNode } from "../engine/step/spec.js";
import { askApproval, type Decision } from "./approval.js";
import { shorten, toText } from "./text.js";
import type { PreparedTool, Toolbox } from "./tool.js";

type ToolCall = Extract<Part, { type: "tool-call" }>;

/** What is recorded of a call. An error is a result too, so that no retry runs the tool again. */
interface Outcome extends Omit<Decision, "approved"> {
  result: unknown;
  isError: boolean;
}

/** What a call has done that must not be done, or decided, anew when it is entered again. */
interface Progress {
  /** Set once the call has been announced. */
  callId?: string;
  needsApproval?: boolean;
  answered?: boolean;
  /** Its tool was found to be gone, and the chain has stopped once for that. */
  missed?: boolean;
}

/** Faults in the program or its setup, which a model could only make worse by calling again. */
const NOT_FOR_THE_MODEL: readonly ErrorCode[] = [
  "NOT_STORABLE",
  "LIMIT_EXCEEDED",
  "INVALID_FLOW",
  "MODEL_CONFIG",
  "MISSING_DEPENDENCY",
];

function progressOf(ctx: Context): Progress {
  return (attemptOf(ctx).frame.note?.state ?? {}) as Progress;
}

/** The id of the call that a tool's own step serves. */
export function callIdOf(ctx: Context): string | undefined {
  return (attemptOf(ctx).frame.parent?.note?.state as Progress | undefined)?.callId;
}

function advance(ctx: Context, progress: Progress): void {
  const attempt = attemptOf(ctx);
  if (!attempt.closed) attempt.frame.mark({ state: { ...progressOf(ctx), ...progress } });
}

function refused(result: string): Outcome {
  return { result, isError: true };
}

async function decide(
  ctx: Context,
  call: ToolCall,
  tool: PreparedTool,
  args: unknown,
): Promise<Decision> {
  const { approval = false } = tool;
  const needsApproval =
    progressOf(ctx).needsApproval ??
    Boolean(typeof approval === "function" ? await approval(args, ctx) : approval);
  advance(ctx, { needsApproval });
  return needsApproval ? askApproval(ctx, call.name, tool, call.arguments) : { approved: true };
}

/** A call that has begun may hold an approval or half its work, which must not be dropped unseen. */
function checkNotBegun(ctx: Context, name: string): void {
  const { needsApproval, missed } = progressOf(ctx);
  if (needsApproval === undefined || missed) return;
  advance(ctx, { missed: true });
  throw new FlowError(
    "FLOW_CHANGED",
    `The call at "${ctx.path}" is under way, but its agent no longer has the tool "${name}". ` +
      "Put the tool back and retry(). Without it, retry() tells the model that the tool is gone.",
  );
}

async function perform(ctx: Context, call: ToolCall, tools: Toolbox): Promise<Outcome> {
  const tool = tools.get(call.name);
  if (!tool) {
    checkNotBegun(ctx, call.name);
    const known = quoteAll([...tools.keys()]);
    return refused(`There is no tool named ${JSON.stringify(call.name)}. The tools are: ${known}.`);
  }
  const checked = await validate(tool.input, call.arguments);
  if (checked.problem !== undefined) {
    const sent = shorten(toText(call.arguments), 300);
    return refused(`The arguments are not valid: ${checked.problem}. They were: ${sent}`);
  }
  const { approved, ...changes } = await decide(ctx, call, tool, checked.value);
  if (!approved) {
    const why = changes.reason ? ` Their reason: ${changes.reason}` : "";
    return refused(`A person denied this call, so it did not run.${why}`);
  }
  try {
    const result = await ctx.run(toFlow(tool.node), changes.arguments ?? call.arguments);
    return { ...changes, result, isError: false };
  } catch (error) {
    if (ctx.signal.aborted || !(error instanceof FlowError)) throw error;
    if (NOT_FOR_THE_MODEL.includes(error.code)) throw error;
    const own = error.code === "STEP_FAILED" ? error.cause : error;
    return { ...changes, ...refused(`The tool failed: ${messageOf(own)}`) };
  }
}

async function announced(ctx: Context, call: ToolCall, tools: Toolbox): Promise<Outcome> {
  const attempt = attemptOf(ctx);
  const { execution } = attempt;
  const { callId, name } = call;
  if (progressOf(ctx).callId === undefined) {
    const args = execution.keep(call.arguments, `The arguments of tool "${name}"`);
    execution.publish("tool.call", ctx.path, { callId, name, arguments: args });
    advance(ctx, { callId });
  }
  const outcome = await perform(ctx, call, tools);
  if (!progressOf(ctx).answered && !attempt.closed) {
    const result = execution.keep(outcome.result, `The result of tool "${name}"`);
    execution.publish("tool.result", ctx.path, { callId, name, result, isError: outcome.isError });
    advance(ctx, { answered: true });
  }
  return outcome;
}

function record(ctx: Context, call: ToolCall, tools: Toolbox): Promise<Outcome> {
  const body = (_: unknown, own: Context): Promise<Outcome> => announced(own, call, tools);
  const name = shorten(call.name, 64) || "tool";
  const node = stepNode(name, body, undefined, { kind: "call", quiet: true });
  return ctx.run(toFlow<undefined, Outcome>(node), undefined);
}

/**
 * Runs the calls in `reply` side by side. Returns the messages that go into the conversation: the
 * reply with the arguments that were really used, one result for each call, and approvers' notes.
 */
export async function runToolCalls(
  ctx: Context,
  reply: Message,
  tools: Toolbox,
): Promise<Message[]> {
  const calls = reply.parts.filter((part) => part.type === "tool-call");
  const outcomes = await Promise.all(calls.map((call) => record(ctx, call, tools)));
  const parts = [...reply.parts];
  const results: Part[] = [];
  const notes: string[] = [];
  for (const [index, call] of calls.entries()) {
    const { result, isError, reason, arguments: edited } = outcomes[index] as Outcome;
    const { callId, name } = call;
    results.push({ type: "tool-result", callId, name, result, isError });
    if (edited !== undefined) {
      parts[parts.indexOf(call)] = { ...call, arguments: edited };
      notes.push(`The person who approved "${name}" changed its arguments to ${toText(edited)}.`);
    }
    if (reason) notes.push(`The person who approved "${name}" added: ${reason}`);
  }
  const answers = new Message("tool", results, { path: ctx.path });
  if (notes.length === 0) return [reply, answers];
  return [new Message(reply.role, parts, reply), answers, new Message("user", notes.join("\n"))];
}
