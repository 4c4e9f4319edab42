import { FlowError } from "../../core/errors.js";
import { type Schema, validate } from "../../core/schema.js";
import type { Facts } from "../facts.js";
import type { LiveFrame } from "../live-frame.js";
import type { StepSpec } from "./spec.js";

/** Gives a step's input or output as its schema reads it, or throws. */
export async function checked(
  frame: LiveFrame,
  side: "input" | "output",
  schema: Schema,
  value: unknown,
): Promise<unknown> {
  const result = await validate(schema, value);
  if (result.problem === undefined) return result.value;
  const message = `The ${side} of step "${frame.path}" is not valid: ${result.problem}.`;
  throw new FlowError(side === "input" ? "INVALID_INPUT" : "INVALID_OUTPUT", message);
}

/** The output that a person gave. Its mark stays until it is recorded, or a crash in between would run the step. */
export async function givenOutput(frame: LiveFrame, { output }: StepSpec): Promise<unknown> {
  const value = frame.execution.lend(frame.value);
  try {
    return output ? await checked(frame, "output", output, value) : value;
  } catch (thrown) {
    frame.mark.givenOutputRefused();
    throw thrown;
  }
}

export function outcomeUnknown({ path }: LiveFrame, why: string): FlowError {
  const message =
    `Step "${path}" ${why} and must run at most once, so it may or may not have had its effect. ` +
    "Find out, then retry() to run it again or retry({ path, output }) to record its result.";
  return new FlowError("OUTCOME_UNKNOWN", message, { path });
}

export function timedOut(frame: LiveFrame, { timeout, atMostOnce }: StepSpec): FlowError {
  const late = `took longer than ${timeout} ms`;
  if (atMostOnce) return outcomeUnknown(frame, late);
  const { path } = frame;
  return new FlowError("TIMEOUT", `Step "${path}" ${late}. Raise its timeout, or retry.`, { path });
}

export function checkBudget({ spent, budget }: Facts): void {
  for (const measure of ["tokens", "cost"] as const) {
    const allowed = budget?.[measure];
    if (allowed === undefined || spent[measure] < allowed) continue;
    throw new FlowError(
      "BUDGET_EXCEEDED",
      `The chain has used ${spent[measure]} of its ${measure} budget of ${allowed}. ` +
        `Raise it with retry({ budget: { ${measure}: ... } }).`,
    );
  }
}
