import { type Context, type Flow, stepOf, toFlow } from "../chain/index.js";
import { FlowError, quoteAll } from "../core/errors.js";
import { checkName, checkOptions } from "../core/options.js";
import { isPlainObject } from "../core/plain.js";
import { AGENT_OPTION_NAMES, type AgentOptions, agentNode, instructionsOf } from "./agent.js";
import { findJson } from "./json/parse.js";
import type { Reading } from "./output.js";
import { shorten } from "./text.js";

const NOT_FOR_ROUTERS = [
  "tools",
  "toolChoice",
  "approvalTimeout",
  "output",
  "conversation",
  "maxSteps",
] as const;

/** The options of an agent that has no tools, output or conversation, and these. */
export interface RouterOptions<K extends string = string, I = unknown>
  extends Omit<AgentOptions<I>, (typeof NOT_FOR_ROUTERS)[number]> {
  /** Each key, with a description of what belongs there. */
  routes: Record<K, string>;
  /** Its segment in paths. Default `"router"`. */
  name?: string;
}

const OPTION_NAMES = [
  "routes",
  "name",
  ...AGENT_OPTION_NAMES.filter((name) => !(NOT_FOR_ROUTERS as readonly string[]).includes(name)),
];

/** Without the quotes, emphasis, label and full stop that models put around a name. */
function bare(text: string): string {
  const name = text.replace(/^[\s"'`*]*(route\s*:)?[\s"'`*]*/i, "");
  let end = name.length;
  while (end > 0 && /[\s"'`*.!]/.test(name[end - 1] as string)) end--;
  return name.slice(0, end).toLowerCase();
}

/** A key that is only mentioned does not count: "I cannot help with that" is not "help". */
async function keyIn(text: string, keys: readonly string[]): Promise<string | undefined> {
  const json = (await findJson(text))?.value;
  const fields = isPlainObject(json) ? Object.values(json) : [];
  const answers = [text.trim(), ...fields.filter((field) => typeof field === "string")];
  const matches = answers.flatMap((answer) =>
    keys.includes(answer) ? [answer] : keys.filter((key) => bare(key) === bare(answer)),
  );
  return new Set(matches).size === 1 ? matches[0] : undefined;
}

/** Whether the router is the condition of a branch that would send `answer` to its fallback. */
function goesToFallback(answer: string, ctx: Context): boolean {
  const { parent } = stepOf(ctx).frame;
  if (parent?.position !== 0) return false;
  const labels = parent.node?.choices?.map(({ label }) => label) ?? [];
  return labels.includes("*") && !labels.includes(answer);
}

/** Plain text and no response schema, so that any server and any small model can route. */
function routeReading(keys: readonly string[]): Reading {
  return {
    schema: undefined,
    hint: `Reply with exactly one of these and nothing else: ${keys.join(", ")}`,
    async read(text) {
      const value = await keyIn(text, keys);
      return value === undefined ? { problem: "it is not the name of a route" } : { value };
    },
    giveUp(_, text, ctx) {
      const answer = shorten(text.trim(), 200);
      if (goesToFallback(answer, ctx)) return answer;
      throw new FlowError(
        "BRANCH_NOT_FOUND",
        `Router "${ctx.path}" chose ${JSON.stringify(answer)}, but has only ${quoteAll(keys)}. ` +
          "Add that route, or give its branch a fallback.",
      );
    },
  };
}

/** A condition for `branch`: a model reads the input and picks the key of one route. */
export function router<K extends string, I = unknown>(
  options: RouterOptions<K, I>,
): Flow<I, NoInfer<K>>;
export function router(options: RouterOptions): Flow<unknown, string> {
  checkOptions("router", options, OPTION_NAMES);
  const { routes, name = "router", ...rest } = options;
  const owner = `router "${checkName("The name of a router", name)}"`;
  if (!isPlainObject(routes) || Object.keys(routes).length === 0) {
    const message = `${owner} needs routes, such as { help: "how-to questions", refund: "wants money back" }.`;
    throw new FlowError("INVALID_FLOW", message);
  }
  const list = Object.entries(routes).map(
    ([key, text]) => `- ${key}: ${checkName(`The description of route "${key}"`, text)}`,
  );
  const task = `Choose the route that best fits the user's latest message. Do not answer the message. The routes:\n${list.join("\n")}\nReply with the name of one route and nothing else.`;
  const own = instructionsOf(owner, options.instructions);
  const instructions = async (input: unknown, ctx: Context): Promise<string> =>
    [await own(input, ctx), task].filter(Boolean).join("\n\n");
  const reading = routeReading(Object.keys(routes));
  return toFlow(agentNode(owner, name, { ...rest, instructions }, async () => reading));
}
