import { FlowError, quoteAll } from "../../core/errors.js";
import type { Message } from "../../core/message.js";
import { checkName, checkOptions } from "../../core/options.js";
import { isPlainObject } from "../../core/plain.js";
import type { ToolChoice } from "../request/request.js";

export function checkToolChoice(owner: string, choice: ToolChoice): void {
  const what = `The toolChoice of ${owner}`;
  if (isPlainObject(choice) && choice.type === "tool") {
    checkOptions(what, choice, ["type", "toolName"]);
    checkName(`The toolName in the toolChoice of ${owner}`, choice.toolName);
  } else if (!["auto", "none", "required"].includes(choice as string)) {
    const message = `${what} must be "auto", "none", "required" or { type: "tool", toolName }.`;
    throw new FlowError("INVALID_FLOW", message);
  }
}

/** Refuses a choice that the agent's tools cannot meet. */
export function checkChoiceAmong(
  owner: string,
  choice: ToolChoice | undefined,
  names: readonly string[],
): void {
  const isNamed = typeof choice === "object";
  if (isNamed ? names.includes(choice.toolName) : choice !== "required" || names.length > 0) return;
  const wanted = isNamed ? `the tool "${choice.toolName}"` : "a tool";
  throw new FlowError(
    "INVALID_FLOW",
    `The toolChoice of ${owner} asks for ${wanted}, but its tools are: ${quoteAll(names)}.`,
  );
}

/** A demand for a call ends once it is met, or the model could never answer. */
export function choiceAfter(
  choice: ToolChoice | undefined,
  { parts }: Message,
): ToolChoice | undefined {
  const called = parts.flatMap((part) => (part.type === "tool-call" ? part.name : []));
  const isMet =
    typeof choice === "object"
      ? called.includes(choice.toolName)
      : choice === "required" && called.length > 0;
  return isMet ? undefined : choice;
}
