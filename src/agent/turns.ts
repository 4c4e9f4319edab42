import { FlowError } from "../core/errors.js";
import { Message } from "../core/message.js";
import { attemptOf, type Context } from "../engine/step/context.js";
import { type Conversation, readHistory, recall } from "./conversation.js";
import { asTurn, messagesOf, newsOf, saidAgain } from "./input.js";
import { callModel, type ModelAccess } from "./model-call.js";
import type { Reading } from "./output.js";
import type { Toolbox } from "./tool.js";
import { runToolCalls } from "./tool-call.js";

/** An agent's options, checked and ready to use. */
export interface Plan {
  readonly access: ModelAccess;
  readonly instructions: (input: unknown, ctx: Context) => Promise<string | undefined>;
  readonly prompt: (input: unknown, ctx: Context) => unknown;
  readonly tools: (input: unknown, ctx: Context) => Promise<Toolbox>;
  /** Absent when the reply itself is the output. */
  readonly reading: Reading | undefined;
  readonly conversation: Conversation | undefined;
  readonly maxSteps: number;
}

/**
 * Finished turns are replayed, and would meet the same limit again. So the turn at which the agent
 * gave up is kept, and a retry counts its steps and its repair from there.
 */
function lastFailure(ctx: Context): number {
  return (attemptOf(ctx).frame.note?.state as number | undefined) ?? 0;
}

function failAt(ctx: Context, turn: number): void {
  const attempt = attemptOf(ctx);
  if (!attempt.closed) attempt.frame.mark({ state: turn });
}

/** Takes turns until the model answers. `said` gets the messages that are worth remembering. */
async function takeTurns(
  plan: Plan,
  ctx: Context,
  toolbox: Toolbox,
  sent: Message[],
  said: Message[],
): Promise<unknown> {
  const { access, reading, maxSteps } = plan;
  const tools = [...toolbox].map(([name, { description, inputSchema }]) => ({
    name,
    description,
    inputSchema,
  }));
  const call = { tools, outputSchema: reading?.schema, silent: reading !== undefined };
  const from = lastFailure(ctx);
  let repaired = false;
  for (let turn = 1; ; turn++) {
    const reply = await callModel(ctx, access, { ...call, messages: [...sent] });
    if (reply.parts.some(({ type }) => type === "tool-call")) {
      if (turn >= from + maxSteps) {
        failAt(ctx, turn);
        throw new FlowError(
          "MAX_STEPS",
          `Agent "${ctx.path}" still calls tools after ${turn} turns. Raise its maxSteps, or retry() for ${maxSteps} more.`,
        );
      }
      const exchange = await runToolCalls(ctx, reply, toolbox);
      sent.push(...exchange);
      said.push(...exchange);
      continue;
    }
    const checked = reading ? await reading.read(reply.text) : { value: reply };
    if (checked.problem === undefined) {
      said.push(reply);
      return checked.value;
    }
    const { hint, giveUp } = reading as Reading;
    if (repaired) {
      failAt(ctx, turn);
      return giveUp(checked.problem, reply.text, ctx);
    }
    repaired = turn > from;
    sent.push(reply, new Message("user", `That reply cannot be used: ${checked.problem}. ${hint}`));
  }
}

/** The body of an agent's step. */
export async function converse(plan: Plan, input: unknown, ctx: Context): Promise<unknown> {
  const { conversation, access } = plan;
  const instructions = await plan.instructions(input, ctx);
  const prompt = messagesOf(await plan.prompt(input, ctx));
  const toolbox = await plan.tools(input, ctx);
  const history = conversation ? readHistory(ctx, conversation.key) : [];
  const given = saidAgain(prompt, history);
  const recalled = conversation ? await recall(ctx, history, conversation, access) : [];

  // The input is already there when it comes from an agent that shares the conversation.
  const known = new Set(history.map(({ id }) => id));
  const isGiven = new Set(given.map(({ id }) => id));
  const news = newsOf(ctx.perceived);
  const earlier = recalled.filter(({ id }) => !isGiven.has(id));
  const turn = asTurn([...earlier, ...news, ...given], given);
  const said = turn
    .slice(earlier.length)
    .filter(({ id, role }) => !known.has(id) && role !== "system");
  const system = instructions ? [new Message("system", instructions)] : [];

  const output = await takeTurns(plan, ctx, toolbox, [...system, ...turn], said);
  // Appended together, so that a cancel or a failure never leaves a call without its result.
  if (conversation) for (const message of said) ctx.memory.append(conversation.key, message);
  return output;
}
