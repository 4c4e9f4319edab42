import type { FinishReason, Part } from "../../core/message.js";
import { ModelError } from "../model-error.js";
import { isOwnCall } from "../request/pair-calls.js";

export interface Finish {
  unified: string;
  raw?: string;
}

/** `"paused"` means that the model goes on once its reply is sent back. */
export type Ending = { parts: Part[]; finishReason: FinishReason | "paused" };

/** Reasons with which a server admits that it gave up. Those in capitals are Gemini's. */
const GAVE_UP =
  /^(interrupted|abort(ed)?|cancell?ed|failed|timeout|(network_)?error|schema_enforcement_failed|insufficient_system_resource|OTHER|LANGUAGE|MALFORMED_\w+|UNEXPECTED_TOOL_CALL|TOO_MANY_TOOL_CALLS|MISSING_THOUGHT_SIGNATURE|FINISH_REASON_UNSPECIFIED)$/i;
/** Gateways pass on other providers' words for these, which the provider package does not know. */
const CUT = /^(model_length|max_(output_)?tokens|token_limit|model_context_window_exceeded)$/i;
const REFUSED =
  /^(refusal|sensitive|safety|recitation|prohibited_content|content_filtered|guardrail_intervened)$/i;
const PAUSED = /^(pause_turn|compaction)$/;

function saysSomething(part: Part): boolean {
  return (
    part.type === "file" || isOwnCall(part) || (part.type === "text" && part.text.trim() !== "")
  );
}

/** Throws unless the stream reached a proper end, since providers seldom do. */
export function endingOf(parts: Part[], { unified, raw }: Finish = { unified: "other" }): Ending {
  const hasCalls = parts.some(isOwnCall);
  if (PAUSED.test(raw ?? "") && !hasCalls) return { parts, finishReason: "paused" };
  const why = raw ? ` (${raw})` : "";
  if (unified === "error" || (unified === "other" && !raw) || GAVE_UP.test(raw ?? unified)) {
    throw new ModelError(`the reply broke off before its end${why}`, { transient: true });
  }
  const isCut = unified === "length" || CUT.test(raw ?? "");
  if (isCut || unified === "content-filter" || REFUSED.test(raw ?? "")) {
    // The arguments of a call in such a reply may be incomplete, yet valid.
    const safe = parts.filter((part) => !isOwnCall(part));
    return { parts: safe, finishReason: isCut ? "length" : "refusal" };
  }
  // Only a model that says it has finished may be taken to have chosen silence.
  if (unified !== "stop" && !parts.some(saysSomething)) {
    throw new ModelError(`the reply ended with nothing in it${why}`, { transient: true });
  }
  return { parts, finishReason: hasCalls ? "tool-calls" : "stop" };
}
