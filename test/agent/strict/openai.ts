import {
  differ,
  hasRepeats,
  hasType,
  isTypeless,
  nodesOf,
  pointsNowhere,
  rule,
  unconfirmed,
} from "./rule.js";

const OUTPUTS = unconfirmed(
  "https://platform.openai.com/docs/guides/structured-outputs#supported-schemas",
);
const CHAT = unconfirmed("https://platform.openai.com/docs/api-reference/chat/create");
const RESPONSES = unconfirmed("https://platform.openai.com/docs/api-reference/responses/create");
const PACKAGE = "@ai-sdk/openai, convert-to-openai-responses-input.ts";
const FORMATS = /^(date-time|time|date|duration|email|hostname|ipv4|ipv6|uuid)$/;
const NOT_STRICT = [
  "oneOf",
  "allOf",
  "not",
  "prefixItems",
  "propertyNames",
  "default",
  "contentEncoding",
];

export const functionsOf = ({ tools = [] }) =>
  tools.filter(({ type }) => type === "function").map((tool) => tool.function ?? tool);
export const formatOf = (body) => body.response_format?.json_schema ?? body.text?.format;
export const schemasOf = (body) =>
  [formatOf(body)?.schema, ...functionsOf(body).map(({ parameters }) => parameters)].filter(
    Boolean,
  );

const strictNodes = (body) =>
  [formatOf(body), ...functionsOf(body)]
    .filter((each) => each?.strict)
    .flatMap((each) => nodesOf(each.schema ?? each.parameters));

const SCHEMAS = [
  rule("a schema is not one object at its top", OUTPUTS, (body) =>
    schemasOf(body).some((top) => top.type !== "object" || top.anyOf || top.oneOf || top.allOf),
  ),
  rule("a reference points nowhere", OUTPUTS, (body) => schemasOf(body).some(pointsNowhere)),
  rule("an array has no items", 'the API\'s error "array schema missing items"', (body) =>
    schemasOf(body)
      .flatMap(nodesOf)
      .some((node) => hasType(node, "array") && (!node.items || Array.isArray(node.items))),
  ),
  rule(
    "a pattern has a lookaround or a Unicode class",
    'the API\'s error "regex lookaround is not supported"',
    (body) =>
      schemasOf(body)
        .flatMap(nodesOf)
        .some(({ pattern = "" }) => /\(\?<?[=!]|\\p\{/.test(pattern)),
  ),
  rule("strict mode: an object is open or has an optional field", OUTPUTS, (body) =>
    strictNodes(body).some(
      (node) =>
        hasType(node, "object") &&
        (node.additionalProperties !== false ||
          Object.keys(node.properties ?? {}).some((name) => !node.required?.includes(name))),
    ),
  ),
  rule("strict mode: an unknown format or keyword, or no type", OUTPUTS, (body) =>
    strictNodes(body).some(
      (node) =>
        (node.format && !FORMATS.test(node.format)) ||
        NOT_STRICT.some((key) => key in node) ||
        isTypeless(node),
    ),
  ),
  rule("strict mode: a keyword stands beside $ref", OUTPUTS, (body) =>
    strictNodes(body).some((node) => node.$ref && Object.keys(node).length > 1),
  ),
];

const callsOf = ({ messages }) => messages.flatMap(({ tool_calls = [] }) => tool_calls);
export const imagesOf = ({ messages }) =>
  messages
    .flatMap(({ content }) => (Array.isArray(content) ? content : []))
    .flatMap(({ image_url }) => image_url?.url ?? []);
const isOtherImage = (url) => /^data:(?!image\/(png|jpeg|gif|webp);)/.test(url);

/** What every Chat Completions server asks. */
export const CHAT_RULES = [
  rule("there is no message", CHAT, ({ messages }) => messages.length === 0),
  rule("a call is not followed by its one result", CHAT, (body) =>
    body.messages.some(({ tool_calls = [] }, at) =>
      differ(
        tool_calls.map(({ id }) => id),
        body.messages.slice(at + 1, at + 1 + tool_calls.length).map((next) => next.tool_call_id),
      ),
    ),
  ),
  rule(
    "a result has no call",
    CHAT,
    (body) => body.messages.filter(({ role }) => role === "tool").length !== callsOf(body).length,
  ),
  rule("a message is empty", CHAT, ({ messages }) =>
    messages.some(
      ({ role, content, tool_calls }) => role !== "tool" && !content?.length && !tool_calls,
    ),
  ),
  rule("a function's name is not 1 to 64 letters, digits, _ and -", CHAT, (body) =>
    [...functionsOf(body), ...callsOf(body).map((call) => call.function)].some(
      ({ name }) => !/^[\w-]{1,64}$/.test(name),
    ),
  ),
  rule("tool_choice is given without tools", CHAT, (body) => body.tool_choice && !body.tools),
];

export const OPENAI_CHAT_RULES = [
  ...CHAT_RULES,
  ...SCHEMAS,
  rule(
    "a call's id is longer than 40 characters",
    unconfirmed('the API\'s error "string too long"'),
    (body) => callsOf(body).some(({ id }) => id.length > 40),
  ),
  rule(
    "an image is not PNG, JPEG, GIF or WebP",
    unconfirmed("https://platform.openai.com/docs/guides/images-vision"),
    (body) => imagesOf(body).some(isOtherImage),
  ),
  rule(
    "this model takes tools here only with its reasoning turned off",
    "https://github.com/BerriAI/litellm/pull/34569",
    ({ model, tools, reasoning_effort }) =>
      tools && reasoning_effort !== "none" && /^gpt-(5\.[6-9]|[6-9])/.test(model),
  ),
];

export const MISTRAL_RULES = [
  ...CHAT_RULES,
  rule(
    "a call's id is not nine letters and digits",
    'the API\'s error "must be a-z, A-Z, 0-9, with a length of 9"',
    (body) => callsOf(body).some(({ id }) => !/^[a-zA-Z0-9]{9}$/.test(id)),
  ),
  rule(
    "the user speaks straight after a tool",
    `the API's error "Unexpected role 'user' after role 'tool'"`,
    ({ messages }) =>
      messages.some(({ role }, at) => role === "user" && messages[at - 1]?.role === "tool"),
  ),
  rule(
    "a message has reasoning_content",
    'the API\'s error "Extra inputs are not permitted"',
    ({ messages }) => messages.some((message) => message.reasoning_content),
  ),
];

const idsOf = ({ input }, type) =>
  input.filter((item) => item.type === type).map(({ call_id }) => call_id);

export const RESPONSES_RULES = [
  ...SCHEMAS,
  rule("there is no input", RESPONSES, ({ input }) => input.length === 0),
  rule(
    "calls and their outputs do not match",
    RESPONSES,
    (body) =>
      hasRepeats(idsOf(body, "function_call")) ||
      differ(idsOf(body, "function_call"), idsOf(body, "function_call_output")),
  ),
  rule("a call's id or name is not valid", RESPONSES, ({ input }) =>
    input.some(
      ({ type, call_id, name }) =>
        type === "function_call" && (call_id.length > 64 || !/^[\w-]+$/.test(name)),
    ),
  ),
  rule(
    "an item that was not stored is referred to",
    PACKAGE,
    ({ store, input }) =>
      store === false &&
      input.some(
        (item) =>
          item.type === "item_reference" || (item.type === "reasoning" && !item.encrypted_content),
      ),
  ),
  rule(
    "reasoning lacks the item that followed it",
    'the API\'s error "provided without its required following item"',
    ({ input }) =>
      input.some(
        ({ type }, at) => type === "reasoning" && (!input[at + 1] || input[at + 1].role === "user"),
      ),
  ),
  rule("an item comes twice", PACKAGE, ({ input }) =>
    hasRepeats(input.flatMap(({ id }) => id ?? [])),
  ),
  rule(
    "an image is not PNG, JPEG, GIF or WebP",
    unconfirmed("https://platform.openai.com/docs/guides/images-vision"),
    ({ input }) =>
      input
        .flatMap(({ content }) => content ?? [])
        .some(({ image_url = "" }) => isOtherImage(image_url)),
  ),
];
