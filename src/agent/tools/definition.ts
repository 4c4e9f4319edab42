import type { Context, StepOptions } from "../../chain/index.js";
import type { Message } from "../../core/message.js";
import type { JsonSchema } from "../../core/schema.js";
import type { Node } from "../../engine/index.js";
import type { OfferedTool } from "../request/request.js";
import type { Arguments, Input } from "./arguments.js";

/** The call that a tool is serving. */
export interface CallSite {
  readonly callId: string;
  /** What the model had been sent when it made the call. */
  readonly messages: readonly Message[];
}

/** A tool of any origin, in the one form that an agent works with. */
export interface ToolDefinition {
  readonly description: string;
  readonly input: Input;
  readonly settings?: OfferedTool["settings"];
  readonly stepOptions?: Pick<StepOptions, "retry" | "timeout" | "atMostOnce" | "undo">;
  /** Held so that the step lives as long as its agent. See `standInFor`. */
  readonly standIn?: Node;
  readonly approvalTimeout?: number;
  needsApproval(args: unknown, ctx: Context, site: CallSite): unknown;
  /** Absent when only the provider can run it. */
  readonly run?: (args: unknown, ctx: Context, site: CallSite) => unknown;
  /** `run` only hands over to a flow, so it has no effect of its own. */
  readonly runsFlow?: boolean;
  /** What the model reads in place of the tool's result. */
  readonly present?: (
    result: unknown,
    args: unknown,
    site: CallSite,
  ) => Promise<{ result: unknown; isError: boolean }>;
  /** The schema that release 0.1.0 put in an approval's question, which a stored one must match. */
  readonly firstSchema?: () => JsonSchema;
  /** Whether its source has changed its tools since this one was given out. */
  readonly isOutdated?: () => boolean;
}

export interface PreparedTool extends ToolDefinition {
  readonly name: string;
  readonly arguments: Arguments;
}

export type Toolbox = ReadonlyMap<string, PreparedTool>;

/** Where a tool from a changing source, such as an MCP server, keeps its `isOutdated`. */
export const OUTDATED: unique symbol = Symbol.for("batonflow.outdated");

/** A generator reports its progress, and what it yields last is its result. */
export async function resultOf(returned: unknown, signal: AbortSignal): Promise<unknown> {
  const given = await returned;
  if (typeof Object(given)[Symbol.asyncIterator] !== "function") return given;
  const iterator = (given as AsyncIterable<unknown>)[Symbol.asyncIterator]();
  let last: unknown;
  for (;;) {
    const { done, value } = await iterator.next();
    if (done) return last ?? value;
    last = value;
    if (!signal.aborted) continue;
    await iterator.return?.();
    throw signal.reason;
  }
}
