import { CHAT_RULES, formatOf, functionsOf, imagesOf, schemasOf } from "./openai.js";
import { isTypeless, nodesOf, pointsNowhere, rule } from "./rule.js";

const BOTH = "seen on llama.cpp 9222 and Ollama 0.24";
const OLLAMA = "seen on Ollama 0.24";
const nodesIn = (body) => schemasOf(body).flatMap(nodesOf);

export const LLAMA_CPP_RULES = [
  ...CHAT_RULES,
  rule(
    "a format keeps the model from calling its tools",
    BOTH,
    (body) => formatOf(body) && functionsOf(body).length > 0,
  ),
  rule("a pattern has an escaped class or a lookaround, or is not anchored", BOTH, (body) =>
    nodesIn(body).some(
      ({ pattern = "^$" }) => /\\[dwsbp]|\(\?/i.test(pattern) || !/^\^.*\$$/.test(pattern),
    ),
  ),
  rule("a schema is true or false, as after a tuple", BOTH, (body) =>
    nodesIn(body).some((node) => typeof node === "boolean"),
  ),
  rule("a length is limited to thousands", BOTH, (body) =>
    nodesIn(body).some((node) => (node.maxLength ?? node.maxItems) >= 2000),
  ),
  rule("a reference points outside $defs", BOTH, (body) => schemasOf(body).some(pointsNowhere)),
];

export const OLLAMA_RULES = [
  ...LLAMA_CPP_RULES,
  rule("an image is given by its address", OLLAMA, (body) =>
    imagesOf(body).some((url) => !url.startsWith("data:")),
  ),
  rule("a value has a description and no type", OLLAMA, (body) =>
    nodesOf(formatOf(body)?.schema).some((node) => node.description && isTypeless(node)),
  ),
  rule(
    "reasoning is in a field that it does not read",
    "ollama, openai/openai.go",
    ({ messages }) => messages.some((message) => message.reasoning_content),
  ),
];
