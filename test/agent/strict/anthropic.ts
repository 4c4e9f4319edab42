import { createHash } from "node:crypto";
import { differ, hasRepeats, isTypeless, nodesOf, rule, unconfirmed } from "./rule.js";

const MESSAGES = unconfirmed("https://docs.anthropic.com/en/api/messages");
const TOOLS = unconfirmed(
  "https://docs.anthropic.com/en/docs/agents-and-tools/tool-use/implement-tool-use",
);
const SCHEMAS =
  "https://platform.claude.com/docs/en/build-with-claude/structured-outputs/schema-rules";
const PACKAGE = "@ai-sdk/anthropic, docs/05-anthropic.mdx";
const BOUND = /claude-(sonnet-5-5|opus-5-5|fable-5-[12])/;
const STARTS = {
  "image/png": "iVBOR",
  "image/jpeg": "/9j/",
  "image/gif": "R0lGOD",
  "image/webp": "UklGR",
};

/** Stands for all that comes before the message at `at`. */
export function signatureOf({ system, tools, messages }, at) {
  const before = JSON.stringify([system, tools, messages.slice(0, at)]);
  return `claude-${createHash("sha1").update(before).digest("hex")}`;
}

const blocksOf = ({ messages }, type) =>
  messages.flatMap(({ content }) => content).filter((block) => block.type === type);
const idsIn = (message, type, field) =>
  (message?.content ?? []).filter((block) => block.type === type).map((block) => block[field]);

export const ANTHROPIC_RULES = [
  rule(
    "the first message is not the user's",
    MESSAGES,
    ({ messages }) => messages[0]?.role !== "user",
  ),
  rule("a message is empty", MESSAGES, ({ messages }) =>
    messages.some(({ content }) => content.length === 0),
  ),
  rule(
    "a text block is blank",
    'the API\'s error "text content blocks must contain non-whitespace text"',
    (body) =>
      [...(body.system ?? []), ...blocksOf(body, "text")].some(({ text }) => text.trim() === ""),
  ),
  rule("call ids are not distinct, or not of letters, digits, _ and -", MESSAGES, (body) => {
    const ids = blocksOf(body, "tool_use").map(({ id }) => id);
    return hasRepeats(ids) || ids.some((id) => !/^[\w-]+$/.test(id));
  }),
  rule("the results of a message's calls do not open the next message", TOOLS, ({ messages }) =>
    [undefined, ...messages].some((message, at) => {
      const calls = idsIn(message, "tool_use", "id");
      const opening = { content: messages[at]?.content.slice(0, calls.length) };
      return [messages[at], opening].some((next) =>
        differ(calls, idsIn(next, "tool_result", "tool_use_id")),
      );
    }),
  ),
  rule(
    "a failed result has no content",
    'the API\'s error "content cannot be empty if is_error is true"',
    (body) => blocksOf(body, "tool_result").some(({ is_error, content }) => is_error && !content),
  ),
  rule(
    "a search and its result do not come together",
    unconfirmed("https://docs.anthropic.com/en/docs/agents-and-tools/tool-use/web-search-tool"),
    (body) => {
      const earlier = { messages: body.messages.slice(0, -1) };
      const results = blocksOf(body, "web_search_tool_result").map(
        ({ tool_use_id }) => tool_use_id,
      );
      const calls = blocksOf(body, "server_tool_use").map(({ id }) => id);
      return (
        results.some((id) => !calls.includes(id)) ||
        blocksOf(earlier, "server_tool_use").some(({ id }) => !results.includes(id))
      );
    },
  ),
  rule(
    "an image is not of the type that it claims",
    unconfirmed("https://docs.anthropic.com/en/docs/build-with-claude/vision"),
    (body) =>
      blocksOf(body, "image").some(
        ({ source }) =>
          source.type === "base64" && !source.data.startsWith(STARTS[source.media_type]),
      ),
  ),
  rule(
    "a tool's schema has a union at its top",
    'the API\'s error "input_schema does not support oneOf, allOf, or anyOf at the top level"',
    ({ tools = [] }) =>
      tools.some(
        ({ input_schema: top }) =>
          top && (top.type !== "object" || top.anyOf || top.oneOf || top.allOf),
      ),
  ),
  rule("an output schema has a value with no type", SCHEMAS, (body) =>
    nodesOf(body.output_config?.format?.schema).some(
      (node) => isTypeless(node) || (node.type === "array" && !node.items),
    ),
  ),
  rule("an enforced schema has a limit or an open object", SCHEMAS, (body) =>
    [
      body.output_config?.format?.schema,
      ...(body.tools ?? []).map((tool) => (tool.strict ? tool.input_schema : undefined)),
    ]
      .flatMap(nodesOf)
      .some(
        (node) =>
          ["minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems"].some(
            (key) => key in node,
          ) ||
          node.minItems > 1 ||
          (node.type === "object" && node.additionalProperties !== false),
      ),
  ),
  rule(
    "a thinking block was not signed by Anthropic, or ends a message",
    unconfirmed("https://docs.anthropic.com/en/docs/build-with-claude/extended-thinking"),
    (body) =>
      blocksOf(body, "thinking").some(({ signature }) => !signature.startsWith("claude-")) ||
      body.messages.some(({ content }) => content.at(-1)?.type === "thinking"),
  ),
  rule(
    "a thinking block is bound to a different conversation",
    `${PACKAGE}, "Thinking Block Binding"`,
    (body) =>
      BOUND.test(body.model) &&
      body.thinking?.block_binding?.prefix_mismatch_behavior !== "drop_block" &&
      body.messages.some((message, at) =>
        idsIn(message, "thinking", "signature").some(
          (signature) => signature !== signatureOf(body, at),
        ),
      ),
  ),
  rule(
    "block binding lacks its beta header, or is used with between_tools",
    `${PACKAGE}, "Thinking Block Binding"`,
    ({ thinking }, headers) =>
      thinking?.block_binding &&
      (thinking.type === "between_tools" ||
        !headers["anthropic-beta"]?.includes("thinking-binding")),
  ),
  rule(
    "this model cannot be forced to use a tool",
    PACKAGE,
    ({ model, tool_choice }) => BOUND.test(model) && ["any", "tool"].includes(tool_choice?.type),
  ),
];
