import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import type { CallToolResult, Tool as Listed } from "@modelcontextprotocol/sdk/types.js";
import { fromJsonSchema, OUTDATED, type Tool } from "../agent/index.js";
import type { Context } from "../chain/index.js";
import { type Duration, toMilliseconds } from "../core/duration.js";
import { FlowError, quoteAll } from "../core/errors.js";
import { checkName, checkOptions } from "../core/options.js";
import { type CommandAddress, Connection, type HttpAddress, SessionExpired } from "./connection.js";
import { resultOf } from "./tools.js";

export type McpOptions = (CommandAddress | HttpAddress) & {
  /** The tools to offer, by the server's names for them. Default: all. */
  only?: readonly string[];
  /** Put before each tool's name, to keep two servers' tools apart. */
  prefix?: string;
  /** Which calls a person must allow: all, or those of the named tools. */
  approval?: boolean | readonly string[];
  /** How long the server may stay silent during a request. Default 60 seconds. */
  timeout?: Duration;
};

export interface McpServer {
  /** Connects if need be, and gives the tools by name. Fit to pass as an agent's `tools`. */
  readonly tools: () => Promise<Record<string, Tool>>;
  /** Ends the session and the server's process. A later call starts another. */
  readonly close: () => Promise<void>;
}

const SHARED_OPTIONS = ["only", "prefix", "approval", "timeout"];

function check(options: McpOptions): void {
  const refuse = (what: string): never => {
    throw new FlowError("INVALID_FLOW", `mcp needs ${what}.`);
  };
  const isHttp = "url" in Object(options);
  const own = isHttp ? ["url", "headers"] : ["command", "args", "env", "cwd"];
  checkOptions("mcp", options, [...own, ...SHARED_OPTIONS]);
  if ("url" in options) {
    const url = String(options.url);
    if (!/^https?:/i.test(url) || !URL.canParse(url))
      refuse("a url that starts with http:// or https://");
  } else {
    checkName("The command of mcp, unless it has a url,", options.command);
    if (!Array.isArray(options.args ?? [])) refuse("args as a list");
  }
  const { only = [], approval = false } = options;
  if (!Array.isArray(only)) refuse("only as a list of tool names");
  if (typeof approval !== "boolean" && !Array.isArray(approval))
    refuse("approval as true, false or a list of tool names");
}

async function listAll(client: Client, timeout: number): Promise<Listed[]> {
  const listed: Listed[] = [];
  const seen = new Set<string | undefined>();
  for (let cursor: string | undefined; !seen.has(cursor); ) {
    seen.add(cursor);
    const page = await client.listTools({ cursor }, { timeout });
    listed.push(...page.tools);
    cursor = page.nextCursor;
  }
  return listed.filter(({ execution }) => execution?.taskSupport !== "required");
}

/** A misspelt name in `approval` would let that tool run unasked. */
function checkNames(listed: readonly Listed[], { only = [], approval }: McpOptions): void {
  const names = listed.map(({ name }) => name);
  const wanted = [...only, ...(Array.isArray(approval) ? approval : [])];
  const unknown = wanted.filter((name) => !names.includes(name));
  if (unknown.length === 0) return;
  const message = `The MCP server has no tool ${quoteAll(unknown)}. It has ${quoteAll(names)}.`;
  throw new FlowError("INVALID_FLOW", message);
}

/** The tools of an MCP server. Nothing is started or contacted until they are first needed. */
export function mcp(options: McpOptions): McpServer {
  check(options);
  const { only, prefix = "", approval = false } = options;
  const timeout = Math.min(toMilliseconds(options.timeout ?? "60s", "timeout"), 2 ** 31 - 1);
  let connection: Connection | undefined;
  let known: Promise<Record<string, Tool>> | undefined;

  /** What the server listed last. */
  let latest: Listed[] | undefined;
  /** Counts the changes to the server's list of tools. */
  let edition = 0;

  const forget = (): void => {
    known = undefined;
    edition++;
  };

  const connect = (): Connection => {
    if (!connection || connection.broken) connection = new Connection(options, timeout, forget);
    return connection;
  };

  const use = <T>(work: (client: Client) => Promise<T>): Promise<T> =>
    connect()
      .use(work)
      .catch((error) => {
        if (!(error instanceof SessionExpired)) throw error;
        return connect().use(work);
      });

  const toTool = (
    { name, title, description, inputSchema }: Listed,
    listedIn: number,
  ): Tool & { [OUTDATED]: () => boolean } => ({
    [OUTDATED]: () => edition !== listedIn,
    description: description || title || name,
    // Checked here too, so that nobody is asked to approve a call that cannot run.
    input: fromJsonSchema(inputSchema),
    approval: typeof approval === "boolean" ? approval : approval.includes(name),
    async run(args: Record<string, unknown>, { signal, path }: Context) {
      // The server reports progress, which resets the timeout, only to one who asks for it.
      const waiting = { signal, timeout, resetTimeoutOnProgress: true, onprogress() {} };
      const result = await use((client) =>
        client.callTool({ name, arguments: args }, undefined, waiting),
      );
      return resultOf(result as CallToolResult, path);
    },
  });

  const load = async (): Promise<Record<string, Tool>> => {
    const listedIn = edition;
    const list = async (client: Client): Promise<Listed[]> => {
      const all = await listAll(client, timeout);
      // Over HTTP nothing listens between requests, so a list that may change is asked for each time.
      if ("url" in options && client.getServerCapabilities()?.tools?.listChanged) known = undefined;
      return all;
    };
    const listed = await use(list).catch((error) => {
      if (!latest) throw error;
      // While the server is down its calls say so, and the agent's other tools still work.
      known = undefined;
      return latest;
    });
    // A server may later withdraw a tool, which is no mistake in the options.
    if (!latest) checkNames(listed, options);
    latest = listed;
    const tools = new Map<string, Tool>();
    for (const each of listed.filter(({ name }) => only?.includes(name) ?? true)) {
      // MCP allows names that model providers do not.
      const name = (prefix + each.name).replace(/[^\w-]/g, "_").slice(0, 64);
      if (tools.has(name)) {
        const message = `Two tools of the MCP server would both be named "${name}". Choose one with only.`;
        throw new FlowError("INVALID_FLOW", message);
      }
      tools.set(name, toTool(each, listedIn));
    }
    return Object.fromEntries(tools);
  };

  return {
    tools() {
      known ??= load().catch((error) => {
        known = undefined;
        throw error;
      });
      return known;
    },
    async close() {
      known = undefined;
      latest = undefined;
      await connection?.close();
    },
  };
}
