// The little of Temporal's SDK that this folder uses, so that the package builds without its 275 MB.
// `npm run test:fleet` leaves this file out and checks the same code against the real packages.

declare module "@temporalio/activity" {
  export const Context: {
    current(): {
      readonly info: { readonly attempt: number };
      readonly cancellationSignal: AbortSignal;
      heartbeat(): void;
    };
  };
}

declare module "@temporalio/client" {
  export class Connection {
    static lazy(options: object): Connection;
    withDeadline<T>(deadline: number, call: () => Promise<T>): Promise<T>;
    close(): Promise<void>;
  }
  export class WorkflowClient {
    constructor(options: { connection: Connection; namespace: string });
    readonly workflowService: {
      describeWorkflowExecution(request: object): Promise<{
        workflowExecutionInfo?: { closeTime?: unknown };
        pendingActivities: unknown[];
        pendingWorkflowTask?: unknown;
      }>;
    };
    signalWithStart(workflow: string, options: object): Promise<unknown>;
  }
}

declare module "@temporalio/worker" {
  export class NativeConnection {
    static connect(options: object): Promise<NativeConnection>;
    close(): Promise<void>;
  }
  export class Worker {
    static create(options: object): Promise<Worker>;
    getState(): string;
    run(): Promise<void>;
    shutdown(): void;
  }
  export class DefaultLogger {
    constructor(level: "ERROR");
  }
  export const Runtime: { install(options: object): unknown };
}

declare module "@temporalio/workflow" {
  export function condition(isMet: () => boolean, timeout: number): Promise<boolean>;
  export function continueAsNew(...input: unknown[]): Promise<never>;
  export function defineSignal(name: string): object;
  export function proxyActivities<Activities>(options: object): Activities;
  export function setHandler(signal: object, handler: () => void): void;
  export function workflowInfo(): { historyLength: number; continueAsNewSuggested: boolean };
}
