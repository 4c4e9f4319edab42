import { matchAnswer, onlyOne } from "../../chain/index.js";
import { FlowError } from "../../core/errors.js";
import type { InputRequest } from "../../core/request.js";
import { type Assignment, readAssignments } from "./values.js";

/** Stands for a value in a printed command. It is refused, so that pasting one answers nothing. */
export const PLACEHOLDER = "...";

type Variables = Record<string, unknown>;

function readFor(request: InputRequest | undefined, assignments: Assignment[]): Variables {
  const schemaOf = (name: string) => request?.parameters.find((p) => p.name === name)?.schema;
  return readAssignments(assignments, schemaOf, "INVALID_ANSWER");
}

/** Reads `name=value` words by the schemas of the open request that they are for. */
export async function readAnswer(
  open: readonly InputRequest[],
  assignments: Assignment[],
  id: string | undefined,
): Promise<Variables> {
  const unfilled = assignments.find(({ text }) => text === PLACEHOLDER);
  if (unfilled) {
    const message = `Put a value in place of the dots after ${JSON.stringify(unfilled.name)}.`;
    throw new FlowError("INVALID_ANSWER", message);
  }
  const candidates = open.filter(
    (request) =>
      request.id === (id ?? request.id) &&
      assignments.every(({ name }) => request.parameters.some((p) => p.name === name)),
  );
  // The chain itself says why an answer that is for no request is refused.
  if (candidates.length < 2) return readFor(candidates[0], assignments);

  const fitting: [InputRequest, Variables][] = [];
  let refusal: unknown;
  for (const request of candidates) {
    try {
      const variables = readFor(request, assignments);
      await matchAnswer([request], [], variables, request.id);
      fitting.push([request, variables]);
    } catch (error) {
      refusal ??= error;
    }
  }
  const [first] = fitting;
  if (!first) throw refusal;
  const chosen = onlyOne(
    fitting.map(([request]) => request),
    "Choose one with --request",
  );
  return (fitting.find(([request]) => request === chosen) ?? first)[1];
}
