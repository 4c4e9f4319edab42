// One reply, `{ text, think, calls: [{ name, args, id }], search, finish }`, as each protocol streams it.
// `args` that are text are sent as they are.
import { signatureOf } from "./anthropic.js";

let made = 0;
const json = (args = {}) => (typeof args === "string" ? args : JSON.stringify(args));
export const PAGE = { url: "https://example.com/tides", title: "Tides" };

function chat({ text, think, calls = [], finish }) {
  const chunk = (delta, finish_reason = null) => ({
    id: "c",
    choices: [{ index: 0, delta, finish_reason }],
  });
  return [
    think && chunk({ reasoning_content: think }),
    text && chunk({ content: text }),
    ...calls.map(({ name, args, id = `call_${++made}` }, index) =>
      chunk({ tool_calls: [{ index, id, function: { name, arguments: json(args) } }] }),
    ),
    {
      ...chunk({}, finish ?? (calls.length > 0 ? "tool_calls" : "stop")),
      usage: { prompt_tokens: 10, completion_tokens: 5 },
    },
  ];
}

function anthropic({ text, think, calls = [], search, finish }, body) {
  const id = `srvtoolu_${++made}`;
  const input = (args) => ({ type: "input_json_delta", partial_json: json(args) });
  const found = [
    { type: "web_search_result", ...PAGE, encrypted_content: "sealed", page_age: null },
  ];
  const blocks = [
    think && [
      { type: "thinking", thinking: "" },
      { type: "thinking_delta", thinking: think },
      { type: "signature_delta", signature: signatureOf(body, body.messages.length) },
    ],
    search && [
      { type: "server_tool_use", id, name: "web_search", input: {} },
      input({ query: search }),
    ],
    search && [{ type: "web_search_tool_result", tool_use_id: id, content: found }],
    text && [
      { type: "text", text: "" },
      { type: "text_delta", text },
    ],
    ...calls.map(({ name, args }) => [
      { type: "tool_use", id: `toolu_${++made}`, name, input: {} },
      input(args),
    ]),
  ].filter(Boolean);
  return [
    { type: "message_start", message: { id: "m", role: "assistant", usage: { input_tokens: 10 } } },
    ...blocks.flatMap(([content_block, ...deltas], index) => [
      { type: "content_block_start", index, content_block },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    {
      type: "message_delta",
      delta: { stop_reason: finish ?? (calls.length > 0 ? "tool_use" : "end_turn") },
      usage: { output_tokens: 5 },
    },
    { type: "message_stop" },
  ];
}

function gemini({ text, think, calls = [], finish = "STOP" }) {
  const argsOf = (args) => (/^\{.*\}$/.test(json(args)) ? JSON.parse(json(args)) : {});
  const parts = [
    think && { text: think, thought: true },
    text && { text },
    ...calls.map(({ name, args }, index) => ({
      functionCall: { name, args: argsOf(args) },
      thoughtSignature: index === 0 ? "gemini-signature" : undefined,
    })),
  ].filter(Boolean);
  const usageMetadata = { promptTokenCount: 10, candidatesTokenCount: 5 };
  return [
    { candidates: [{ content: { role: "model", parts }, finishReason: finish }], usageMetadata },
  ];
}

function responses({ text, think, calls = [], search, finish }, { include = [] }) {
  const encrypted_content = include.includes("reasoning.encrypted_content")
    ? `sealed ${think}`
    : null;
  const action = { type: "search", query: search };
  const items = [
    think && { type: "reasoning", id: `rs_${++made}`, encrypted_content },
    search && { type: "web_search_call", id: `ws_${++made}`, status: "completed", action },
    text && { type: "message", id: `msg_${++made}` },
    ...calls.map(({ name, args }) => ({
      type: "function_call",
      id: `fc_${++made}`,
      call_id: `call_${made}`,
      name,
      arguments: json(args),
      status: "completed",
    })),
  ].filter(Boolean);
  const annotation = { type: "url_citation", ...PAGE, start_index: 0, end_index: 1 };
  const usage = { input_tokens: 10, output_tokens: 5 };
  return [
    { type: "response.created", response: { id: "r", created_at: 1, model: "m" } },
    ...items.flatMap((item, output_index) => [
      { type: "response.output_item.added", output_index, item },
      item.type === "message" && {
        type: "response.output_text.delta",
        item_id: item.id,
        delta: text,
      },
      item.type === "message" &&
        search && { type: "response.output_text.annotation.added", annotation },
      { type: "response.output_item.done", output_index, item },
    ]),
    {
      type: finish ? "response.incomplete" : "response.completed",
      response: { usage, incomplete_details: finish && { reason: finish } },
    },
  ];
}

export const eventsOf = (protocol, reply, body) =>
  ({ chat, anthropic, gemini, responses })[protocol](reply, body).filter(Boolean);
