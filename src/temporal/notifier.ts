import { createHash } from "node:crypto";
import type { Connection, WorkflowClient } from "@temporalio/client";
import { ignore } from "../core/promises.js";
import { explain } from "./faults.js";
import type { Target } from "./options.js";
import { SIGNAL, WORKFLOW } from "./protocol.js";

/** The caller's work is stored already, so it is not kept waiting long for a signal. */
const CALL_MS = 5000;
/** gRPC's status code. */
const NOT_FOUND = 5;
/** Temporal's limit depends on its database, and this is within all of them. */
const LONGEST_ID_BYTES = 255;

function workflowIdOf(taskQueue: string, chainId: string): string {
  const id = `${taskQueue}/${chainId}`;
  if (Buffer.byteLength(id) <= LONGEST_ID_BYTES) return id;
  return createHash("sha256").update(id).digest("hex");
}

/** Signals a chain's workflow, and starts one if the chain has none. */
export class Notifier {
  private opened: Promise<{ connection: Connection; client: WorkflowClient }> | undefined;

  constructor(private readonly target: Target) {}

  async notify(chainId: string, cause: string): Promise<void> {
    const { taskQueue } = this.target;
    await this.call((client) =>
      client.signalWithStart(WORKFLOW, {
        workflowId: workflowIdOf(taskQueue, chainId),
        taskQueue,
        args: [chainId],
        signal: SIGNAL,
        signalArgs: [cause],
        // How long a worker that dies in the middle of a workflow task holds the chain up.
        workflowTaskTimeout: "5s",
      }),
    );
  }

  /** Whether the chain's workflow has a task that is waiting for a worker, or running on one. */
  isQueued(chainId: string): Promise<boolean> {
    const { namespace, taskQueue } = this.target;
    const execution = { workflowId: workflowIdOf(taskQueue, chainId) };
    return this.call(({ workflowService }) =>
      workflowService.describeWorkflowExecution({ namespace, execution }).then(
        ({ workflowExecutionInfo: info, pendingActivities, pendingWorkflowTask }) =>
          !info?.closeTime && (pendingActivities.length > 0 || Boolean(pendingWorkflowTask)),
        (error) => (error?.code === NOT_FOUND ? false : Promise.reject(error)),
      ),
    );
  }

  async close(): Promise<void> {
    const { opened } = this;
    this.opened = undefined;
    await opened?.then(({ connection }) => connection.close(), ignore);
  }

  private async call<T>(work: (client: WorkflowClient) => Promise<T>): Promise<T> {
    try {
      const { connection, client } = await this.open();
      return await connection.withDeadline(Date.now() + CALL_MS, () => work(client));
    } catch (error) {
      throw explain(this.target, error);
    }
  }

  private open(): NonNullable<Notifier["opened"]> {
    this.opened ??= import("@temporalio/client").then(({ Connection, WorkflowClient }) => {
      const connection = Connection.lazy({
        ...this.target.connection,
        // gRPC would wait up to two minutes before it tried a restarted server again.
        channelArgs: { "grpc.max_reconnect_backoff_ms": 2000 },
      });
      const { namespace } = this.target;
      return { connection, client: new WorkflowClient({ connection, namespace }) };
    });
    return this.opened;
  }
}
