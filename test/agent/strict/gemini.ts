import { differ, isTypeless, nodesOf, rule, unconfirmed } from "./rule.js";

const API = "https://ai.google.dev/api/caching";
const ORDER = "https://github.com/google-gemini/gemini-cli/issues/11814";
const PACKAGE = "@ai-sdk/google, convert-json-schema-to-openapi-schema.ts";

const functionsOf = ({ tools = [] }) => tools.flatMap((tool) => tool.functionDeclarations ?? []);
const nodesIn = (body) =>
  [
    body.generationConfig.responseSchema,
    ...functionsOf(body).map(({ parameters }) => parameters),
  ].flatMap(nodesOf);
const namesIn = (content, kind) => (content?.parts ?? []).flatMap((part) => part[kind]?.name ?? []);

export const GEMINI_RULES = [
  rule(
    "there are no contents, or one has no parts",
    unconfirmed(`${API}#Content`),
    ({ contents }) =>
      contents.length === 0 ||
      contents.some(({ parts }) => parts.length === 0 || parts.some(({ text }) => text === "")),
  ),
  rule(
    "the last turn is the model's",
    "https://github.com/crewAIInc/crewAI/pull/6973",
    ({ contents }) => contents.at(-1)?.role === "model",
  ),
  rule("a call does not follow a user's turn or a response", ORDER, ({ contents }) =>
    contents.some(
      (content, at) =>
        namesIn(content, "functionCall").length > 0 && contents[at - 1]?.role !== "user",
    ),
  ),
  rule(
    "a turn's responses do not match the calls before it",
    "https://github.com/google-gemini/gemini-cli/issues/3814",
    ({ contents }) =>
      [undefined, ...contents].some((content, at) =>
        differ(namesIn(content, "functionCall"), namesIn(contents[at], "functionResponse")),
      ),
  ),
  rule(
    "a function's name does not start with a letter or _",
    unconfirmed(`${API}#FunctionDeclaration`),
    (body) => functionsOf(body).some(({ name }) => !/^[a-z_][\w.:-]{0,63}$/i.test(name)),
  ),
  rule(
    "a turn's first call has no thought signature",
    "@ai-sdk/google, convert-to-google-generative-ai-messages.ts",
    ({ model, contents }) =>
      /gemini-3/.test(model) &&
      contents.some(({ parts }) =>
        parts
          .filter((part) => part.functionCall)
          .slice(0, 1)
          .some((part) => !part.thoughtSignature),
      ),
  ),
  rule(
    "an object has no properties",
    'the API\'s error "should be non-empty for OBJECT type"',
    (body) =>
      nodesIn(body).some(
        (node) => node.type === "object" && Object.keys(node.properties ?? {}).length === 0,
      ),
  ),
  rule("an array has no one schema for its items", unconfirmed(`${API}#Schema`), (body) =>
    nodesIn(body).some(
      (node) => node.type === "array" && (!node.items || Array.isArray(node.items)),
    ),
  ),
  rule("a value has no type", '@ai-sdk/google, docs, "Schema Limitations"', (body) =>
    nodesIn(body).some(isTypeless),
  ),
  rule("a field stands beside anyOf", PACKAGE, (body) =>
    nodesIn(body).some(
      (node) =>
        node.anyOf && Object.keys(node).some((key) => key !== "anyOf" && key !== "nullable"),
    ),
  ),
  rule("a format or keyword is unknown", `${API}#Schema`, (body) =>
    nodesIn(body).some(
      (node) =>
        node.oneOf ||
        node.allOf ||
        (node.type === "string" && !/^(enum|date-time)$/.test(node.format ?? "enum")),
    ),
  ),
  rule(
    "a file is of a type that it does not take",
    unconfirmed("https://ai.google.dev/gemini-api/docs/image-understanding"),
    ({ contents }) =>
      contents
        .flatMap(({ parts }) => parts)
        .some(
          ({ inlineData }) =>
            inlineData &&
            !/^(image\/(png|jpeg|webp|hei[cf])|application\/pdf|(audio|video|text)\/.+)$/.test(
              inlineData.mimeType,
            ),
        ),
  ),
  rule(
    "functions and a JSON response come together before Gemini 3",
    unconfirmed("https://ai.google.dev/gemini-api/docs/structured-output"),
    (body) =>
      !/gemini-3/.test(body.model) &&
      functionsOf(body).length > 0 &&
      body.generationConfig.responseMimeType,
  ),
];
