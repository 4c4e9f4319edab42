import type { Json, RequestJson } from "../api/types";
import { isObject } from "../ui/value";

/** The call that a question asks to approve, if it is about one. */
export function toolCallOf({
  details,
}: RequestJson): { tool: string; arguments?: Json } | undefined {
  if (!isObject(details) || typeof details.tool !== "string" || !("arguments" in details)) return;
  return { tool: details.tool, arguments: details.arguments };
}

/** A tool approval repeats its arguments as JSON, for a terminal. The page shows them apart. */
export function headlineOf(request: RequestJson): string {
  const tool = toolCallOf(request)?.tool;
  const isStandard = tool && request.question.startsWith(`Allow the tool "${tool}" to run with `);
  return isStandard ? `Allow the tool “${tool}” to run?` : request.question;
}
