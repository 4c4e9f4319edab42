/**
 * The JSON of the HTTP API. This file imports nothing, so that a web page can share it.
 * Times are milliseconds since the epoch. A missing value is `null` unless its key is marked `?`.
 */

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export type StatusName =
  | "READY"
  | "START"
  | "PAUSE_FOR_WAKE_UP"
  | "PAUSE_FOR_INPUT"
  | "ERROR"
  | "FINISHED_NORMAL"
  | "FINISHED_ABNORMAL";

export interface ErrorJson {
  code: string;
  message: string;
  path: string | null;
  /** What the step threw: for an error, its name, message and own fields, without the stack. */
  cause?: Json;
}

/** The body of every response with a status of 400 or more. */
export interface ErrorResponse {
  error: ErrorJson;
}

export interface ParameterJson {
  name: string;
  description: string | null;
  required: boolean;
  schema: JsonObject;
}

export interface RequestJson {
  id: string;
  chainId: string;
  path: string;
  question: string;
  parameters: ParameterJson[];
  createdAt: number;
  deadline: number | null;
  /** Why it is being asked again. */
  reason?: string;
  /** What the step wants shown with the question, such as a tool call. */
  details?: Json;
}

/** An item of `GET /requests`. */
export interface InboxItemJson extends RequestJson {
  flow: string;
  labels: Record<string, string>;
}

/** `GET /chains/:id/requests/:request`: a question, open or not. */
export interface RequestStateJson extends RequestJson {
  state: "open" | "answered" | "expired" | "withdrawn";
  by: string | null;
  variables: JsonObject | null;
  /** Null while it is open, and until a worker has taken the answer. */
  closedAt: number | null;
}

/** A figure is null when a model did not report it. */
export interface UsageJson {
  calls: number;
  inputTokens: number | null;
  outputTokens: number | null;
  totalTokens: number | null;
  cost: number | null;
}

export interface MessageJson {
  id: string;
  role: "system" | "user" | "assistant" | "tool";
  text: string;
  parts: JsonObject[];
  path?: string;
  replaces?: string;
  finishReason?: string;
}

/** What `batonflow run --json` prints, and the body of every 202. */
export interface ChainJson {
  id: string;
  status: StatusName;
  result: Json;
  requests: RequestJson[];
  error: ErrorJson | null;
}

/** An item of `GET /chains`. */
export interface ChainSummaryJson {
  id: string;
  flow: string;
  status: StatusName;
  labels: Record<string, string>;
  createdAt: number;
  updatedAt: number;
  /** When it next has something to do, if no process is running it. */
  wakeAt: number | null;
}

/** `GET /chains/:id`. */
export interface ChainDetailJson extends ChainJson, ChainSummaryJson {
  input: Json;
  memory: JsonObject;
  usage: UsageJson;
  /** The `seq` of the latest event that this state includes. */
  seq: number;
  /** The sleeps and wake-ups it waits for. `name` is null for a sleep. */
  waits: { path: string; name: string | null; deadline: number | null }[];
}

export interface ShapeJson {
  kind: string;
  name?: string;
  /** With `*` for an item's index, and without round numbers. */
  path: string;
  /** Its branch key, field or graph key in its parent. */
  label?: string;
  children?: ShapeJson[];
  edges?: { from: string; to: string; conditional?: boolean }[];
}

/** An item of `GET /flows`. */
export interface FlowJson {
  name: string;
  shape: ShapeJson;
  inputSchema: JsonObject | null;
}

/** `GET /me`. */
export interface CallerJson {
  /** The name that `authorize` gave. Without one, an answer may bring its own `by`. */
  user: string | null;
}

interface StepFields {
  name: string;
  kind: string;
  attempt: number;
}

interface EventFields {
  "chain.status": { status: StatusName };
  "step.start": StepFields & { input?: Json };
  "step.finish": StepFields & { output?: Json; usage?: UsageJson };
  "step.retry": StepFields & { error: ErrorJson; delay: number; discard?: string };
  "step.error": StepFields & { error: ErrorJson; discard?: string };
  "step.pause": StepFields;
  "step.abort": StepFields & { discard?: string };
  "branch.select": { key: string };
  "loop.iteration": { iteration: number };
  "request.open": { request: RequestJson };
  "request.close": {
    requestId: string;
    reason: "answered" | "expired" | "withdrawn";
    variables?: JsonObject;
    by?: string;
  };
  "message.delta": { messageId: string; text: string; reasoning?: string; replaces?: string };
  "message.finish": { messageId: string; message: MessageJson };
  "tool.call": { callId: string; name: string; arguments?: Json };
  "tool.result": { callId: string; name: string; result?: Json; isError: boolean };
  "model.usage": { model: string; usage: UsageJson };
  "model.warning": { model: string; message: string };
  custom: { name: string; data?: Json };
}

/** The `data` of one server-sent event, whose `id` is `seq`. New types may be added. */
export type EventJson<T extends keyof EventFields = keyof EventFields> = {
  [K in T]: { seq: number; type: K; chainId: string; path: string; at: number } & EventFields[K];
}[T];
