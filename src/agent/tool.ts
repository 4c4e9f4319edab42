import { FlowError } from "../core/errors.js";
import { checkName, checkOptions } from "../core/options.js";
import { describeType, isPlainObject } from "../core/plain.js";
import {
  checkSchema,
  type JsonSchema,
  type OutputOf,
  type Schema,
  toJsonSchema,
} from "../core/schema.js";
import { type Child, toNode } from "../engine/child.js";
import { type Flow, toFlow } from "../engine/flow.js";
import { NODE, type Node } from "../engine/node.js";
import { inputSchemaOf } from "../engine/shape.js";
import type { Context } from "../engine/step/context.js";
import { type StepBody, type StepOptions, stepNode } from "../engine/step/spec.js";
import { asField, defineSchema, needsField, validateSent } from "./schemas.js";

/** `retry`, `timeout` and `atMostOnce` are those of a step, and apply to each call. */
// biome-ignore lint/suspicious/noExplicitAny: an agent's tools have no common argument type
export interface Tool<Arguments = any>
  extends Pick<StepOptions, "retry" | "timeout" | "atMostOnce"> {
  /** Tells the model what the tool does and when to use it. */
  readonly description: string;
  readonly input?: Schema<unknown, Arguments>;
  /** Whether a person must allow the call first. */
  readonly approval?: boolean | ((args: Arguments, ctx: Context) => boolean | PromiseLike<boolean>);
  /** A function `(args, ctx)`, or any flow or agent. */
  readonly run: Child<Arguments, unknown>;
}

/** Tools by the name that the model calls them by. A flow or an agent may stand as it is. */
export type Tools = Record<string, Tool | Flow<never, unknown> | { readonly [NODE]: object }>;

const OPTION_NAMES = ["description", "input", "approval", "run", "retry", "timeout", "atMostOnce"];

function checkTool(owner: string, options: Tool): void {
  checkOptions(owner, options, OPTION_NAMES);
  checkName(`The description of ${owner}`, options.description);
  if (options.input !== undefined) checkSchema(`The input of ${owner}`, options.input);
  toNode(options.run, `The run of ${owner}`);
  if (!["boolean", "function", "undefined"].includes(typeof options.approval)) {
    throw new FlowError(
      "INVALID_FLOW",
      `The approval of ${owner} must be true, false or a function, not ${describeType(options.approval)}.`,
    );
  }
}

/** Something a model may call. Its arguments are checked first, and each call is recorded. */
export function tool<S extends Schema>(
  options: Omit<Tool<OutputOf<S>>, "input"> & { input: S },
): Tool<OutputOf<S>>;
export function tool<Arguments = unknown>(options: Omit<Tool<Arguments>, "input">): Tool<Arguments>;
export function tool(options: Tool): Tool {
  checkTool("tool", options);
  return Object.freeze({ ...options });
}

/** A tool in the form that an agent works with. */
export interface PreparedTool {
  readonly description: string;
  readonly inputSchema: JsonSchema;
  /** Takes what the model sent, and gives what `run` gets. */
  readonly input: Schema;
  readonly approval: Tool["approval"];
  readonly node: Node;
}

export type Toolbox = ReadonlyMap<string, PreparedTool>;

/** The node of an agent that has a `description`. */
export type DescribedNode = Node & { readonly description?: string };

function nodeIn(value: unknown): DescribedNode | undefined {
  return (value as { [NODE]?: Node } | null | undefined)?.[NODE];
}

/** What a model must send. A flow checks its own input, and takes text unless it declares more. */
function argumentsOf({ input, run }: Tool): { json: JsonSchema; schema: Schema } {
  const flow = typeof run === "function" ? nodeIn(run) : toNode(run, "tool");
  const ofFlow = flow && (inputSchemaOf(flow) ?? { type: "string" });
  const given = input ? toJsonSchema(input) : (ofFlow ?? {});
  const isField = needsField(given);
  const json = isField ? asField("input", given) : { type: "object", properties: {}, ...given };
  const schema = defineSchema<unknown>(json, (args) => {
    if (!isPlainObject(args)) return { problem: "they must be a JSON object" };
    const value = isField ? args.input : args;
    if (input) return validateSent(input, value);
    return value === undefined ? { problem: '"input" is required' } : { value };
  });
  return { json, schema };
}

function prepare(owner: string, name: string, given: unknown): PreparedTool {
  // The narrowest rule among the providers.
  if (!/^[\w-]{1,64}$/.test(name)) {
    const message = `${owner} has a tool named ${JSON.stringify(name)}. Providers take 1 to 64 letters, digits, "_" and "-".`;
    throw new FlowError("INVALID_FLOW", message);
  }
  const flow = nodeIn(given);
  if (!flow && !isPlainObject(given)) {
    throw new FlowError(
      "INVALID_FLOW",
      `The tool "${name}" of ${owner} is ${describeType(given)}. Use tool({ description, input, run }), a flow or an agent.`,
    );
  }
  const description = flow?.description ?? `Hands a task to "${name}" and returns its result.`;
  const definition = (flow ? { description, run: given } : given) as Tool;
  checkTool(`tool "${name}"`, definition);
  const { run, approval, retry, timeout, atMostOnce } = definition;
  const { json, schema: input } = argumentsOf(definition);
  const body: StepBody = typeof run === "function" ? run : toFlow(toNode(run, name));
  const node = stepNode(name, body, { input, retry, timeout, atMostOnce }, { kind: "tool" });
  return { description: definition.description, inputSchema: json, input, approval, node };
}

export function prepareTools(owner: string, tools: Tools = {}): Toolbox {
  if (!isPlainObject(tools)) {
    const message = `The tools of ${owner} must be a record by name, not ${describeType(tools)}.`;
    throw new FlowError("INVALID_FLOW", message);
  }
  return new Map(Object.entries(tools).map(([name, given]) => [name, prepare(owner, name, given)]));
}
