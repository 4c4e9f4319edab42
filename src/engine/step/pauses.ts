import { type Duration, toMilliseconds } from "../../core/duration.js";
import { FlowError, quoteAll } from "../../core/errors.js";
import { sortableId } from "../../core/ids.js";
import { checkName, checkOptions } from "../../core/options.js";
import { checkFields, type Fields, toJsonSchema, validate } from "../../core/schema.js";
import type { Frame } from "../frame.js";
import type { Parameter } from "../request.js";
import { type Arrival, type Wait, waitOf } from "../waits.js";
import type { Attempt } from "./attempt.js";
import { BLOCKED } from "./calls.js";
import { readMemory } from "./step-memory.js";

type Values = Record<string, unknown>;

export interface AskOptions<T = Values> {
  /** How long the question stays open. */
  timeout?: Duration;
  /** Returned at the deadline. Without it, the call fails with `TIMEOUT`. */
  default?: T;
  /** JSON to show with the question. Like the question, an answer covers only what it showed. */
  details?: unknown;
}

const CHANGED = "The question changed after it was answered, so that answer was not applied.";

function isWithdrawn(frame: Frame): boolean {
  return !frame.ended && waitOf(frame).withdrawn === true;
}

function open(attempt: Attempt, recorded: Frame | undefined, wait: Wait): Frame {
  const frame = recorded ?? attempt.frame.add("", "wait");
  attempt.execution.waits.add(frame, wait);
  return frame;
}

function deadlineAfter(attempt: Attempt, timeout: Duration | undefined): number | undefined {
  if (timeout === undefined) return undefined;
  return attempt.execution.clock.now() + toMilliseconds(timeout, "timeout");
}

/** Marks the wait so that a retry waits afresh, and does not just fail again. */
function timedOut(frame: Frame, what: string): FlowError {
  frame.mark({ stale: true });
  return new FlowError("TIMEOUT", `${what} before its deadline. retry() waits for it again.`);
}

export async function sleep(attempt: Attempt, until: Duration | Date): Promise<unknown> {
  attempt.calls.checkAborted();
  const time = until instanceof Date ? until.getTime() : deadlineAfter(attempt, until ?? "");
  if (Number.isNaN(time)) throw new FlowError("INVALID_ARGUMENT", "ctx.sleep got an invalid Date.");
  let frame = attempt.calls.claim("sleep", "");
  if (!frame || isWithdrawn(frame)) {
    const deadline = frame ? waitOf(frame).deadline : time;
    frame = open(attempt, frame, { type: "sleep", signature: "", deadline });
  }
  if (!frame.ended) await attempt.calls.block(frame);
  return attempt.calls.turnOf(frame);
}

export async function waitFor(
  attempt: Attempt,
  name: string,
  options: { timeout?: Duration },
): Promise<unknown> {
  attempt.calls.checkAborted();
  checkName("The name given to ctx.waitFor", name, "INVALID_ARGUMENT");
  attempt.execution.keep(name, "The name given to ctx.waitFor", "eventSize");
  checkOptions("ctx.waitFor", options, ["timeout"]);
  const deadline = deadlineAfter(attempt, options.timeout);
  let frame = attempt.calls.claim("waitFor", name);
  if (!frame || isWithdrawn(frame)) {
    frame = open(attempt, frame, { type: "waitFor", signature: name, deadline });
  }
  if (!frame.ended) await attempt.calls.block(frame);
  await attempt.calls.turnOf(frame);
  const arrival = frame.outcome as Arrival;
  if ("value" in arrival) return attempt.execution.lend(arrival.value);
  throw timedOut(frame, `The wake-up "${name}" did not come`);
}

/** Parses each field. A field that is refused, or missing and required, goes into `problems`. */
async function parse(
  fields: Fields,
  read: (name: string) => unknown,
): Promise<{ values: Values; problems: Map<string, string> }> {
  const entries: [string, unknown][] = [];
  const problems = new Map<string, string>();
  for (const [name, schema] of Object.entries(fields)) {
    const checked = await validate(schema, read(name));
    if (checked.problem !== undefined) problems.set(name, checked.problem);
    else if (checked.value !== undefined) entries.push([name, checked.value]);
  }
  return { values: Object.fromEntries(entries), problems };
}

function refusal(problems: Iterable<[string, string]>): string | undefined {
  const lines = [...problems].map(([name, problem]) => `"${name}" was refused: ${problem}`);
  return lines.length > 0 ? `${lines.join("; ")}.` : undefined;
}

async function describe(fields: Fields): Promise<Parameter[]> {
  const { problems } = await parse(fields, () => undefined);
  return Object.entries(fields).map(([name, field]) => {
    const schema = toJsonSchema(field);
    const description = schema.description as string | undefined;
    return { name, description, required: problems.has(name), schema };
  });
}

interface Question extends AskOptions {
  question: string;
  fields: Fields;
  remembered?: boolean;
  reason?: string;
}

interface Answer {
  frame: Frame;
  values: Values;
}

/** Opens a request for the question, in the frame of an earlier one if there is one. */
async function openRequest(
  attempt: Attempt,
  earlier: Frame | undefined,
  asked: Question,
  wait: Pick<Wait, "signature" | "deadline">,
): Promise<Frame | typeof BLOCKED> {
  const { question, details, remembered } = asked;
  const parameters = await describe(asked.fields);
  if (attempt.closed) return BLOCKED;
  attempt.calls.checkAborted();
  const reason = !earlier && !remembered && supersede(attempt) ? CHANGED : asked.reason;
  const [id, createdAt] = [sortableId(), attempt.execution.clock.now()];
  const request = { id, question, parameters, createdAt, reason, details, remembered };
  const formerId = earlier && isWithdrawn(earlier) ? waitOf(earlier).request?.id : undefined;
  return open(attempt, earlier, { type: "ask", ...wait, request, formerId });
}

/**
 * Takes the recorded answer to exactly this question, or waits for one. Gives nothing if memory has
 * come to hold what a request for parameters asks for.
 */
async function obtain(
  attempt: Attempt,
  given: Question,
): Promise<Answer | undefined | typeof BLOCKED> {
  const { calls, execution } = attempt;
  const { question, fields } = given;
  const details =
    given.details === undefined ? undefined : JSON.parse(JSON.stringify(given.details));
  const asked = { ...given, details };
  const schemas = Object.entries(fields).map(([name, schema]) => [name, toJsonSchema(schema)]);
  const signature = JSON.stringify([question, schemas, details]);
  let frame: Frame | undefined | typeof BLOCKED = calls.claim("ask", signature);
  if (!frame || isWithdrawn(frame)) {
    const deadline = deadlineAfter(attempt, asked.timeout);
    frame = await openRequest(attempt, frame, asked, { signature, deadline });
  }

  while (frame !== BLOCKED) {
    if (!frame.ended) {
      frame.woken = false;
      await calls.block(frame);
    }
    if (!frame.ended) return void calls.unclaimed.add(frame);
    const arrival = frame.outcome as Arrival;
    if ("expired" in arrival) {
      await calls.turnOf(frame);
      if (asked.default !== undefined) return { frame, values: asked.default };
      throw timedOut(frame, `Nobody answered ${JSON.stringify(question)}`);
    }
    const answer = execution.lend(arrival.value) as Values;
    const read = (name: string): unknown =>
      Object.hasOwn(answer, name) ? answer[name] : undefined;
    const { values, problems } = await parse(fields, read);
    if (problems.size === 0) {
      await calls.turnOf(frame);
      return { frame, values };
    }
    const again = { ...asked, reason: refusal(problems) };
    frame = await openRequest(attempt, frame, again, {
      signature,
      deadline: waitOf(frame).deadline,
    });
  }
  return BLOCKED;
}

/** Finds an answer that this entry has passed over, which means that its question has changed. */
function supersede({ calls }: Attempt): boolean {
  for (const frame of calls.unclaimed) {
    const wait = waitOf(frame);
    if (!frame.ended || !wait.request || wait.request.remembered || wait.superseded) continue;
    frame.mark({ wait: { ...wait, superseded: true } });
    return true;
  }
  return false;
}

export async function ask(
  attempt: Attempt,
  question: string,
  fields: Fields,
  options: AskOptions,
): Promise<unknown> {
  attempt.calls.checkAborted();
  checkName("The question given to ctx.ask", question, "INVALID_ARGUMENT");
  checkFields("The fields given to ctx.ask", fields);
  checkOptions("ctx.ask", options, ["timeout", "default", "details"]);
  attempt.execution.keep([question, options.details], "The question", "eventSize");
  const answer = await obtain(attempt, { ...options, question, fields });
  return answer === BLOCKED ? BLOCKED : answer?.values;
}

/** Reads a step's parameters from memory, and asks for those that are missing or refused. */
export function readParameters(attempt: Attempt, fields: Fields): Promise<Values> {
  const { memory } = attempt.execution;
  const read = (name: string): unknown => readMemory(attempt, name);
  const look = async (): Promise<Values | typeof BLOCKED> => {
    const { values, problems } = await parse(fields, read);
    if (attempt.closed) return BLOCKED;
    if (problems.size === 0) {
      for (const frame of attempt.calls.unclaimed) {
        if (!waitOf(frame).request?.remembered) continue;
        attempt.calls.unclaimed.delete(frame);
        frame.remove(true);
      }
      return values;
    }
    const wanted = Object.entries(fields).filter(
      ([name]) => problems.has(name) || read(name) === undefined,
    );
    const answer = await obtain(attempt, {
      question: `Step "${attempt.name}" needs ${quoteAll([...problems.keys()])}.`,
      fields: Object.fromEntries(wanted),
      remembered: true,
      reason: refusal([...problems].filter(([name]) => read(name) !== undefined)),
    });
    if (answer === BLOCKED || attempt.closed) return BLOCKED;
    if (!answer) return look();
    // Memory gets the answer as given: a schema that transforms will see it again at each read.
    memory.seed((answer.frame.outcome as { value: Values }).value);
    answer.frame.remove(true);
    return { ...values, ...answer.values };
  };
  return attempt.calls.track(look);
}
