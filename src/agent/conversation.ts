import { type Context, stepNode, stepOf, toFlow } from "../chain/index.js";
import { FlowError } from "../core/errors.js";
import { digest } from "../core/ids.js";
import { Message, type Part, type Role } from "../core/message.js";
import { checkCount, checkName, checkOptions } from "../core/options.js";
import { checkModel, type LanguageModel } from "./language-model.js";
import { callModel, type ModelAccess } from "./model-call.js";
import { shorten, toText } from "./text.js";

/** A conversation of which only a part is sent. Memory keeps all of it. */
export interface Conversation {
  /** The memory key of the list of messages. */
  key: string;
  /** How many earlier messages to send, at most. */
  window?: number;
  /** Send a summary of what falls out of the window, written by this model or the agent's own. */
  summarize?: boolean | LanguageModel;
}

interface Summary {
  text: string;
  /** How many messages it stands for. */
  covers: number;
  /** Tells whether the list has been replaced since. */
  mark: string;
}

const SUMMARY_INSTRUCTIONS =
  "Summarize this conversation for the assistant who will carry it on. Keep names, numbers, " +
  "decisions, promises and open questions. Reply with the summary alone.";

export function checkConversation(owner: string, given: string | Conversation): Conversation {
  const what = `The conversation of ${owner}`;
  const conversation = typeof given === "string" ? { key: given } : given;
  checkOptions(what, conversation, ["key", "window", "summarize"]);
  const { key, window, summarize } = conversation;
  checkName(`The key of the conversation of ${owner}`, key);
  if (window !== undefined) checkCount(`The window of ${owner}`, window, 0);
  if (summarize && window === undefined) {
    throw new FlowError("INVALID_FLOW", `${what} needs a window, to know what to summarize.`);
  }
  if (summarize && summarize !== true) checkModel(`The summarize of ${owner}`, summarize);
  return conversation;
}

/** Where to start so that at most `count` messages remain, and no call loses its result. */
function cutFor(history: readonly Message[], count: number): number {
  if (history.length <= count) return 0;
  const earliest = history.length - count;
  const tail = history.slice(earliest);
  let start = tail.findIndex(({ role }) => role === "user");
  // Google refuses a history that opens with a tool call.
  if (start === -1) start = tail.findLastIndex(({ role }) => role === "tool") + 1;
  return earliest + start;
}

function markOf(history: readonly Message[], covers: number): string {
  return digest(`${history[0]?.text}\n${history[covers - 1]?.text}`);
}

function lineOf(role: Role, part: Part): string[] {
  if (part.type === "text") return [`${role}: ${part.text}`];
  if (part.type === "file") return [`${role} sent a file: ${part.filename ?? part.mediaType}`];
  if (part.type === "tool-call") return [`${role} called ${part.name}: ${toText(part.arguments)}`];
  if (part.type === "reasoning" || part.type === "source") return [];
  return [`${part.name} returned: ${shorten(toText(part.result), 4000)}`];
}

/** Brings the summary up to date once the messages after it no longer fit the window. */
async function summaryOf(
  ctx: Context,
  history: readonly Message[],
  { key, window = 0, summarize }: Conversation,
  access: ModelAccess,
): Promise<Summary | undefined> {
  const stored = ctx.memory.get<Summary>(`${key}.summary`);
  const earlier =
    stored?.text.trim() && stored.mark === markOf(history, stored.covers) ? stored : undefined;
  if (history.length - (earlier?.covers ?? 0) <= window) return earlier;

  const body = async (_: unknown, own: Context): Promise<Summary> => {
    // Half of the window is left free, so that not every turn pays for a summary.
    const covers = cutFor(history, Math.floor(window / 2));
    const lines = history
      .slice(earlier?.covers, covers)
      .flatMap(({ role, parts }) => parts.flatMap((part) => lineOf(role, part)));
    if (earlier) lines.unshift(`Summary so far: ${earlier.text}`);
    const messages = [
      new Message("system", SUMMARY_INSTRUCTIONS),
      new Message("user", lines.join("\n")),
    ];
    // The agent's own options, such as a low token limit, are meant for its replies.
    const models = typeof summarize === "object" ? [summarize] : access.models;
    const writer = {
      ...access,
      models,
      modelOptions: { headers: summarize === true ? access.modelOptions?.headers : undefined },
    };
    const { text } = await callModel(own, writer, {
      messages,
      tools: [],
      outputSchema: undefined,
      silent: true,
    });
    const summary = { text, covers, mark: markOf(history, covers) };
    if (text.trim() !== "") own.memory.set(`${key}.summary`, summary);
    return summary;
  };
  // The key keeps its place apart from a tool's, as a later entry may not come this way.
  const node = stepNode("summary", body, undefined, {
    kind: "summary",
    quiet: true,
    reentrant: true,
  });
  const summary = await ctx.run(toFlow<undefined, Summary>(node), undefined, { key });
  // A blank summary stands for nothing, so its messages are still sent and the next turn tries again.
  return summary.text.trim() === "" ? earlier : summary;
}

/** The part of `history` to send. System messages in it are never cut. */
export async function recall(
  ctx: Context,
  history: readonly Message[],
  conversation: Conversation,
  access: ModelAccess,
): Promise<readonly Message[]> {
  const { window = Infinity, summarize } = conversation;
  const summary = summarize ? await summaryOf(ctx, history, conversation, access) : undefined;
  const start = summarize ? (summary?.covers ?? 0) : cutFor(history, window);
  // Only these are copied, so that a turn costs what it sends and not what memory holds.
  const kept = history
    .filter(({ role }, index) => index >= start || role === "system")
    .map((message) => stepOf(ctx).lend(message));
  if (!summary) return kept;
  // Not a system message: it repeats what users and tools said, and must not gain authority.
  return [new Message("user", `Summary of the conversation so far:\n${summary.text}`), ...kept];
}
