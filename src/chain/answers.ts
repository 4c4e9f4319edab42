import { FlowError, quoteAll } from "../core/errors.js";
import { isPlainObject } from "../core/plain.js";
import type { InputRequest } from "../core/request.js";
import type { JsonSchema } from "../core/schema.js";

type Variables = Record<string, unknown>;
type ValidatorClass = typeof import("@cfworker/json-schema").Validator;

// Loaded on the first answer, to keep it out of the cost of importing the package.
let Validator: ValidatorClass | undefined;

function schemaProblem(schema: JsonSchema, value: unknown): string | undefined {
  if (typeof value === "number" && !Number.isFinite(value) && schema.type) {
    return "it is not a finite number";
  }
  try {
    const copy = JSON.parse(JSON.stringify(schema));
    const { errors } = new (Validator as ValidatorClass)(copy, "2020-12").validate(value);
    const first = errors.find(({ keyword }) => keyword !== "properties" && keyword !== "items");
    const where = first?.instanceLocation.slice(2);
    return first && `${where ? `at ${where}, ` : ""}${first.error.replace(/\.$/, "")}`;
  } catch {
    // A value or pattern outside JSON Schema. The step's own schema judges it on re-entry.
    return undefined;
  }
}

function problemWith({ parameters }: InputRequest, variables: Variables): string | undefined {
  const names = parameters.map(({ name }) => name);
  const unknown = Object.keys(variables).filter((name) => !names.includes(name));
  if (unknown.length > 0) return `it asks for ${quoteAll(names)}, not ${quoteAll(unknown)}`;
  for (const { name, required, schema } of parameters) {
    const value = Object.hasOwn(variables, name) ? variables[name] : undefined;
    if (value === undefined && required) return `"${name}" is required`;
    const problem = value === undefined ? undefined : schemaProblem(schema, value);
    if (problem) return `"${name}" is not valid (${problem})`;
  }
  return undefined;
}

export function staleAnswer(id?: string): FlowError {
  const subject = id ? `Request "${id}" is not open: it` : "No request is open: the question";
  return new FlowError(
    "STALE_ANSWER",
    `${subject} was answered, expired, withdrawn or never asked. This answer was not applied.`,
  );
}

/**
 * The open request that an answer is for. `seen` is what was open when the caller last looked: an
 * answer meant for one of those never lands on a question that was asked since. `offered`
 * is the request whose listener gave the answer, and settles which of several it is for.
 */
export async function matchAnswer(
  open: readonly InputRequest[],
  seen: readonly InputRequest[],
  variables: Variables,
  id: string | undefined,
  offered?: string,
): Promise<InputRequest> {
  if (!isPlainObject(variables)) {
    throw new FlowError("INVALID_ANSWER", "An answer is an object, such as { approved: true }.");
  }
  Validator ??= (await import("@cfworker/json-schema")).Validator;
  const fits = (request: InputRequest): boolean => !problemWith(request, variables);
  const candidates = id === undefined ? open : open.filter((request) => request.id === id);
  const fitting = candidates.filter(fits);
  const [first] = fitting;
  const own = fitting.find((request) => request.id === offered);
  if (own) return own;

  if (id === undefined && !seen.some((request) => request.id === first?.id)) {
    const meant = seen.find(fits);
    if (meant) throw staleAnswer(meant.id);
  }
  if (candidates.length === 0) throw staleAnswer(id);
  if (!first) {
    const problems = candidates
      .slice(0, 5)
      .map((request) => `${JSON.stringify(request.question)}: ${problemWith(request, variables)}`);
    throw new FlowError(
      "INVALID_ANSWER",
      `The answer does not fit ${problems.join("; nor ")}. The request is still open.`,
      { path: candidates[0]?.path },
    );
  }
  return onlyOne(fitting, "Name one by its id");
}

/** The request that an answer goes to, among those that it fits. `advice` says how to name one. */
export function onlyOne(fitting: readonly InputRequest[], advice: string): InputRequest {
  // Steps that miss the same parameter are all served by one answer, through memory.
  const isClear = fitting.length === 1 || fitting.every((request) => request.remembered);
  if (isClear) return fitting[0] as InputRequest;
  const lines = fitting
    .slice(0, 20)
    .map(({ id, question }) => `\n  ${id}  ${JSON.stringify(question)}`);
  const message = `The answer fits ${fitting.length} open requests. ${advice}:${lines.join("")}`;
  throw new FlowError("AMBIGUOUS_ANSWER", message);
}

/** The requests that can still be answered, though a worker has yet to close those that are overdue. */
export function answerable(requests: readonly InputRequest[], now: number): InputRequest[] {
  return requests.filter(({ deadline = Infinity }) => deadline > now);
}
