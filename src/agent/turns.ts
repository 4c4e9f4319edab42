import type { Context } from "../chain/index.js";
import { FlowError } from "../core/errors.js";
import { Message } from "../core/message.js";
import { type Conversation, recall } from "./conversation.js";
import { readHistory } from "./history.js";
import { asTurn, messagesOf, newsOf, saidAgain } from "./input.js";
import { callModel, type ModelAccess } from "./model-call.js";
import type { Reading } from "./output.js";
import { withholdsFormat } from "./request/dialects.js";
import { demandOf } from "./request/fit.js";
import { isOwnCall } from "./request/pair-calls.js";
import type { OfferedTool, ToolChoice } from "./request/request.js";
import { setState, stateOf } from "./step-state.js";
import { choiceAfter } from "./tools/choice.js";
import type { Toolbox } from "./tools/definition.js";
import { Exchange } from "./tools/exchange.js";
import { Transcript } from "./transcript.js";

/** An agent's options, checked and ready to use. */
export interface Plan {
  readonly access: ModelAccess;
  readonly instructions: (input: unknown, ctx: Context) => Promise<string | undefined>;
  readonly prompt: (input: unknown, ctx: Context) => unknown;
  readonly tools: (input: unknown, ctx: Context) => Promise<Toolbox>;
  readonly toolChoice: ToolChoice | undefined;
  readonly approvalTimeout: number | undefined;
  /** Absent when the reply itself is the output. */
  readonly reading: (() => Promise<Reading>) | undefined;
  readonly conversation: Conversation | undefined;
  readonly maxSteps: number;
}

/** What an agent keeps from one entry to the next. */
interface Progress {
  /**
   * Finished turns are replayed, and would meet the same limit again. So the turn at which the agent
   * gave up is kept, and a retry counts its steps and its repair from there.
   */
  failedAt?: number;
  /** The id of the first message that this run adds to its conversation. */
  opening?: string;
}

function progressOf(ctx: Context): Progress {
  const state = stateOf(ctx) ?? {};
  // Release 0.1.0 stored the turn alone.
  return typeof state === "number" ? { failedAt: state } : state;
}

function advance(ctx: Context, progress: Progress): void {
  setState(ctx, { ...progressOf(ctx), ...progress });
}

function offerOf(toolbox: Toolbox): OfferedTool[] {
  return [...toolbox.values()].map(({ name, description, arguments: { json }, settings }) => ({
    name,
    description,
    inputSchema: json,
    ...(settings && { settings }),
  }));
}

type Verdict =
  { value: unknown; problem?: undefined } | { problem: string; hint: string; giveUp(): unknown };

/** Judges a reply that calls none of the agent's tools. */
async function judge(
  ctx: Context,
  reply: Message,
  choice: ToolChoice | undefined,
  reading: Reading | undefined,
): Promise<Verdict> {
  const demand = demandOf(choice);
  if (demand && reply.finishReason !== "length" && reply.finishReason !== "refusal") {
    const message = `The model of agent "${ctx.path}" did not make the call that its toolChoice asks for, even when reminded. retry() asks again.`;
    const giveUp = (): never => {
      throw new FlowError("INVALID_OUTPUT", message);
    };
    return { problem: "a tool must be called first", hint: demand, giveUp };
  }
  if (!reading) return { value: reply };
  const checked = await reading.read(reply.text);
  if (checked.problem === undefined) return checked;
  const { problem } = checked;
  return { problem, hint: reading.hint, giveUp: () => reading.giveUp(problem, reply.text, ctx) };
}

/** Takes turns until the model answers. */
async function takeTurns(
  plan: Plan,
  input: unknown,
  ctx: Context,
  transcript: Transcript,
  first: Toolbox,
): Promise<unknown> {
  const { access, approvalTimeout, maxSteps } = plan;
  const reading = await plan.reading?.();
  const { failedAt = 0 } = progressOf(ctx);
  let toolbox = first;
  let { toolChoice } = plan;
  let repaired = false;
  for (let turn = 1; ; turn++) {
    const { messages } = transcript;
    const tools = offerOf(toolbox);
    const call = { messages, tools, toolChoice, outputSchema: reading?.schema };
    const reply = await callModel(ctx, access, { ...call, silent: reading !== undefined });
    toolChoice = choiceAfter(toolChoice, reply);
    if (reply.parts.some(isOwnCall)) {
      if (turn >= failedAt + maxSteps) {
        advance(ctx, { failedAt: turn });
        throw new FlowError(
          "MAX_STEPS",
          `Agent "${ctx.path}" still calls tools after ${turn} turns. Raise its maxSteps, or retry() for ${maxSteps} more.`,
        );
      }
      const exchange = new Exchange(ctx, reply);
      const allowed = plan.toolChoice === "none" ? new Map() : toolbox;
      await transcript.add(exchange, () =>
        exchange.run({ tools: allowed, messages, approvalTimeout }),
      );
      if ([...toolbox.values()].some(({ isOutdated }) => isOutdated?.()))
        toolbox = await plan.tools(input, ctx);
      continue;
    }
    const verdict = await judge(ctx, reply, toolChoice, reading);
    if (verdict.problem === undefined) {
      transcript.remember([reply]);
      return verdict.value;
    }
    // A model that had tools in place of the response format is asked once more with the format.
    const lackedFormat =
      tools.length > 0 && (toolChoice ?? "auto") === "auto" && withholdsFormat(access.models);
    if (lackedFormat) {
      toolChoice = "none";
      repaired = false;
    } else if (repaired) {
      advance(ctx, { failedAt: turn });
      return verdict.giveUp();
    } else repaired = turn > failedAt;
    transcript.tell(
      reply,
      new Message("user", `That reply cannot be used: ${verdict.problem}. ${verdict.hint}`),
    );
  }
}

/** The body of an agent's step. */
export async function converse(plan: Plan, input: unknown, ctx: Context): Promise<unknown> {
  const { conversation, access } = plan;
  const instructions = await plan.instructions(input, ctx);
  const prompt = messagesOf(await plan.prompt(input, ctx));
  const toolbox = await plan.tools(input, ctx);
  const list = conversation ? readHistory(ctx, conversation.key) : [];
  // An agent among its tools may share the list, and have committed this run's opening before a pause.
  const { opening } = progressOf(ctx);
  const ownFrom = list.findIndex(({ id }) => id === opening);
  const history = ownFrom === -1 ? list : list.slice(0, ownFrom);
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

  const transcript = new Transcript(ctx, conversation?.key, [...system, ...turn]);
  transcript.remember(said);
  if (conversation && toolbox.size > 0 && ownFrom === -1) advance(ctx, { opening: said[0]?.id });
  return takeTurns(plan, input, ctx, transcript, toolbox);
}
