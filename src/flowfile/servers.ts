import { dirname } from "node:path";
import type { Tools } from "../agent/index.js";
import { messageOf } from "../core/errors.js";
import { isPlainObject } from "../core/plain.js";
import { type McpOptions, mcp } from "../mcp/index.js";
import { checkMap } from "./check.js";
import { expandEnv } from "./env.js";
import type { Value } from "./source.js";
import { SERVER } from "./syntax.js";

/** A setting as text, with the environment's variables filled in. Nothing if one is missing. */
export function settingOf(at: Value): string | undefined {
  const text = String(at.data);
  const { expanded, missing } = expandEnv(text);
  for (const name of missing) {
    at.reportAt(text.indexOf(name), `${name} is not set. Set it in the environment or in .env.`);
  }
  return missing.length === 0 ? expanded : undefined;
}

function settingsOf(at: Value): unknown {
  if (Array.isArray(at.data)) return at.items.map(settingOf);
  if (!isPlainObject(at.data)) return settingOf(at);
  return Object.fromEntries([...at.members].map(([key, member]) => [key, settingOf(member)]));
}

function compileServer(at: Value, file: string): (() => Promise<Tools>) | undefined {
  const { problems } = at.source;
  const before = problems.count;
  const options: Record<string, unknown> = checkMap(at, SERVER, "An MCP server");
  for (const key of ["command", "args", "env", "url", "headers"]) {
    if (key in options) options[key] = settingsOf(at.get(key) as Value);
  }
  if (problems.count > before) return undefined;
  if (options.command) options.cwd = dirname(file);
  try {
    return mcp(options as unknown as McpOptions).tools;
  } catch (error) {
    return at.reportKey(messageOf(error));
  }
}

/** The `mcp` of the flow file `file`. No server is started until an agent needs its tools. */
export function compileServers(
  at: Value | undefined,
  file: string,
): Map<string, () => Promise<Tools>> {
  const none = async (): Promise<Tools> => ({});
  const servers = [...(at?.members ?? [])];
  return new Map(servers.map(([name, server]) => [name, compileServer(server, file) ?? none]));
}
