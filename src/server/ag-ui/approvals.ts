import { isPlainObject } from "../../core/plain.js";
import type { InputRequest } from "../../core/request.js";
import type { Answer } from "./input.js";

/** Whether an agent is asking if one of its tool calls may run. */
export function isApproval({ details, parameters }: InputRequest): boolean {
  const fields = parameters.map(({ name }) => name).join();
  return isPlainObject(details) && "tool" in details && fields === "approved,reason,arguments";
}

/** A client's answer in the request's own fields. */
export function variablesFor(
  request: InputRequest,
  { cancels, variables }: Answer,
): Record<string, unknown> {
  if (cancels) return { approved: false, reason: "The question was dismissed in the chat." };
  if (!isApproval(request) || !isPlainObject(variables)) return variables;
  const { editedArgs, ...rest } = variables;
  return editedArgs == null ? rest : { ...rest, arguments: editedArgs };
}
