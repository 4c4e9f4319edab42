import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { hideSecrets } from "../agent/index.js";
import { FlowError, messageOf } from "../core/errors.js";
import { ignore, waitAtMost } from "../core/promises.js";

/** A server to start as a child process. It gets `env` and a few basics such as `PATH`, no more. */
export interface CommandAddress {
  command: string;
  args?: readonly string[];
  env?: Record<string, string>;
  cwd?: string;
}

/** A server that speaks Streamable HTTP. */
export interface HttpAddress {
  url: string | URL;
  headers?: Record<string, string>;
}

const CONNECTION_CLOSED = -32000;
const STDERR_KEPT = 2000;

async function loadSdk() {
  try {
    const [{ Client }, { StdioClientTransport }, { StreamableHTTPClientTransport }, types] =
      await Promise.all([
        import("@modelcontextprotocol/sdk/client/index.js"),
        import("@modelcontextprotocol/sdk/client/stdio.js"),
        import("@modelcontextprotocol/sdk/client/streamableHttp.js"),
        import("@modelcontextprotocol/sdk/types.js"),
      ]);
    return { Client, StdioClientTransport, StreamableHTTPClientTransport, types };
  } catch (cause) {
    const message = "batonflow/mcp needs the MCP SDK. Run: npm install @modelcontextprotocol/sdk";
    throw new FlowError("MISSING_DEPENDENCY", message, { cause });
  }
}

/** The server no longer knows the session, so it did not act on the request. @internal */
export class SessionExpired extends Error {}

const children = new Set<ChildProcess>();

function killChildren(): void {
  for (const child of children) child.kill();
}

/** Declines the optional stream of notifications, which would keep the process alive for ever. */
const fetchWithoutListening: typeof fetch = async (url, init) => {
  const listens = init?.method === "GET" && !new Headers(init.headers).has("last-event-id");
  return listens ? new Response(null, { status: 405 }) : fetch(url, init);
};

/** One session with a server. It keeps the process alive only while it is in use. @internal */
export class Connection {
  /** No new work should be given to it. */
  broken = false;
  private readonly ready: Promise<Client>;
  private client: Client | undefined;
  private transport: (Transport & { terminateSession?: () => Promise<void> }) | undefined;
  private child: ChildProcess | undefined;
  private stderr = "";
  private users = 0;
  private closing: Promise<void> | undefined;

  constructor(
    private readonly address: CommandAddress | HttpAddress,
    timeout: number,
    private readonly onToolsChanged: () => void,
  ) {
    this.ready = this.open(timeout);
    this.ready.catch(ignore);
  }

  async use<T>(work: (client: Client) => Promise<T>): Promise<T> {
    if (this.users++ === 0) this.hold("ref");
    try {
      const client = await this.ready;
      return await work(client).catch((thrown) => {
        throw this.explain(thrown);
      });
    } finally {
      this.users--;
      if (this.users === 0 && this.broken) await this.close();
      else if (this.users === 0 && !this.closing) this.hold("unref");
    }
  }

  /** Resolves once the child process, if there is one, has gone. */
  close(): Promise<void> {
    this.broken = true;
    this.closing ??= this.shutDown();
    return this.closing;
  }

  private async shutDown(): Promise<void> {
    // A server that is still starting is stopped at once, and not when it has answered.
    if (!this.client) await this.ready.catch(ignore);
    const { child, transport } = this;
    this.hold("ref");
    const gone = child && children.has(child) && new Promise((done) => child.once("exit", done));
    await waitAtMost(1000, transport?.terminateSession?.());
    await this.client?.close().catch(ignore);
    await gone;
  }

  private async open(timeout: number): Promise<Client> {
    const sdk = await loadSdk();
    if (this.broken) throw this.fault("was closed before it started");
    const { address } = this;
    const client = new sdk.Client({ name: "batonflow", version: "1" });
    this.client = client;
    client.setNotificationHandler(sdk.types.ToolListChangedNotificationSchema, this.onToolsChanged);
    client.onclose = () => {
      this.broken = true;
    };
    if ("url" in address) {
      const options = { requestInit: { headers: address.headers }, fetch: fetchWithoutListening };
      this.transport = new sdk.StreamableHTTPClientTransport(new URL(address.url), options);
      // The SDK leaves a call waiting when the stream that would carry its result breaks.
      client.onerror = ({ message }) => {
        if (message.startsWith("SSE stream disconnected")) client.close().catch(ignore);
      };
    } else {
      const { command, args = [], env, cwd } = address;
      const transport = new sdk.StdioClientTransport({
        command,
        args: [...args],
        env,
        cwd,
        stderr: "pipe",
      });
      transport.stderr?.on("data", (chunk) => {
        this.stderr = this.hide(this.stderr + chunk).slice(-STDERR_KEPT);
      });
      const start = transport.start.bind(transport);
      // The SDK offers no other way to the process, which must be unreferenced while it is idle.
      transport.start = () => start().then(() => this.adopt(Reflect.get(transport, "_process")));
      this.transport = transport;
    }
    try {
      await client.connect(this.transport, { timeout });
      return client;
    } catch (thrown) {
      this.broken = true;
      const advice = "url" in address ? "Check its url and headers" : "Check its command and args";
      throw this.fault(
        `could not be ${"url" in address ? "reached" : "started"}: ${this.causeOf(thrown)}. ${advice}`,
      );
    }
  }

  private adopt(child: ChildProcess | undefined): void {
    if (!child) return;
    this.child = child;
    if (children.size === 0) process.once("exit", killChildren);
    children.add(child);
    child.once("exit", () => {
      this.broken = true;
      children.delete(child);
      if (children.size === 0) process.off("exit", killChildren);
      // The SDK waits for the pipes to close, and a process that the server left may hold them.
      setTimeout(() => [child.stdout, child.stderr].map((pipe) => pipe?.destroy()), 200).unref();
    });
  }

  private hold(how: "ref" | "unref"): void {
    const { child } = this;
    if (!child) return;
    for (const handle of [child, ...child.stdio]) (handle as Socket | null)?.[how]?.();
  }

  /** An error that the server sent, a timeout or a cancel says nothing against the session. */
  private explain(thrown: unknown): Error {
    if (thrown instanceof FlowError) return thrown;
    const { name, code } = Object(thrown) as { name?: string; code?: number };
    const isClosed = code === CONNECTION_CLOSED && this.broken;
    if (name === "McpError" && !isClosed) return this.fault(`gave an error: ${messageOf(thrown)}`);
    this.broken = true;
    // The spec says 404. Servers built on the SDK's examples say 400.
    if (this.transport?.sessionId !== undefined && (code === 404 || code === 400)) {
      return new SessionExpired(
        this.fault(`refused the request, which did not run: ${messageOf(thrown)}`).message,
      );
    }
    return this.fault(
      `stopped answering: ${this.causeOf(thrown)}. The call may or may not have had its effect. The next call connects again`,
    );
  }

  private causeOf(thrown: unknown): string {
    const end = this.child?.signalCode ?? this.child?.exitCode ?? undefined;
    if (end === undefined) return messageOf((thrown as Error | undefined)?.cause ?? thrown);
    const output = this.stderr.trim().slice(-500);
    const how = typeof end === "number" ? `exited with code ${end}` : `was ended by ${end}`;
    return `its process ${how}${output && `, after writing ${JSON.stringify(output)}`}`;
  }

  /** Names no argument, path or query, since any of them may hold a key. */
  private fault(what: string): Error {
    const { address } = this;
    const place = "url" in address ? new URL(address.url).origin : address.command;
    const name = this.client?.getServerVersion()?.name ?? place;
    return new Error(this.hide(`The MCP server "${name}" ${what}.`));
  }

  private hide(text: string): string {
    const { address } = this;
    const given =
      "url" in address ? { ...address.headers, url: new URL(address.url).search } : address.env;
    return hideSecrets(text, Object.values(given ?? {}));
  }
}
