// The rules by which each provider refuses a request. Those of hosted providers come from their
// documentation, their AI SDK packages and the errors that users report. None was tried on the service.
import { ANTHROPIC_RULES } from "./anthropic.js";
import { GEMINI_RULES } from "./gemini.js";
import { LLAMA_CPP_RULES, OLLAMA_RULES } from "./local.js";
import { MISTRAL_RULES, OPENAI_CHAT_RULES, RESPONSES_RULES } from "./openai.js";
import { WELL_FORMED } from "./rule.js";

export function protocolOf(url) {
  if (url.endsWith("/messages")) return "anthropic";
  if (url.endsWith("/responses")) return "responses";
  return url.includes("GenerateContent") ? "gemini" : "chat";
}

/** Which Chat Completions server a model's name stands for. Ollama's names have a tag. */
function chatRules(model) {
  if (model.startsWith("gpt-")) return OPENAI_CHAT_RULES;
  if (model.startsWith("mistral")) return MISTRAL_RULES;
  return model.includes(":") ? OLLAMA_RULES : LLAMA_CPP_RULES;
}

/** Why the provider would refuse this request. Empty if it would take it. */
export function faultsOf({ url, body, headers = {} }) {
  const model = body.model ?? /models\/([^:]+)/.exec(url)[1];
  const rules = { anthropic: ANTHROPIC_RULES, gemini: GEMINI_RULES, responses: RESPONSES_RULES }[
    protocolOf(url)
  ];
  return [WELL_FORMED, ...(rules ?? chatRules(model))]
    .filter(({ breaks }) => breaks({ ...body, model }, headers))
    .map(({ says, source }) => `${model}: ${says} (${source})`);
}
