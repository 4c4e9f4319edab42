// A one-layer Llama whose weights are computed from the rules below, and not trained. It shows that
// a server takes a request, renders it and enforces its schema. It says nothing of a reply's quality.
import { gguf, type Setting } from "./gguf.js";

export const CONTEXT = 8192;

const [START, END] = ["<|im_start|>", "<|im_end|>"];
const [TOOLS, RESULT] = ["<tools>", "<tool_response>"];
const [CALL, CALL_END] = ["<tool_call>", "</tool_call>"];
const PARIS = '\n{"name": "weather", "arguments": {"city": "Paris"}}\n';

/** One attention head looks for each of these anywhere in the prompt. */
const CUES = [TOOLS, RESULT, "forever"];

/** A token scores `score` after the token `after`, or anywhere once the prompt holds `cue`. */
const RULES: { token: string; score: number; after?: string; cue?: string }[] = [
  // A reply starts after a line break. It is "sunny", unless there are tools and no result yet.
  { token: "sunny", after: "\n", score: 24 },
  { token: END, after: "sunny", score: 40 },
  { token: CALL, after: "\n", score: 20 },
  { token: CALL, cue: TOOLS, score: 8 },
  { token: CALL, cue: RESULT, score: -16 },
  { token: PARIS, after: CALL, score: 40 },
  { token: CALL_END, after: PARIS, score: 40 },
  { token: END, after: CALL_END, score: 40 },
  // A reply that never ends, for a cancel. Ollama would stop one that repeats a single token.
  { token: "tick", cue: "forever", score: 60 },
  { token: "tock", after: "tick", score: 80 },
  // Ends a time with its zone, and keeps an email address from being one digit over and over.
  { token: "Z", after: "1", score: 1.5 },
];

/** Best first. Under a schema's grammar they make the model close each value as soon as it may. */
const HABITS = [END, '"', "}", "]", "{", ",", ":", "@", "1", "Z", "."];

/** Spreads the scores, so that sampling at any usual temperature picks the best token. */
const SHARPNESS = 8;

const KINDS = { normal: 1, unknown: 2, control: 3, whole: 4, byte: 6 };
const byteToken = (code: number) => `<0x${code.toString(16).toUpperCase().padStart(2, "0")}>`;
const WORDS = [...CUES, CALL, PARIS, CALL_END, "sunny", "tick", "tock"];
const VOCABULARY = new Map<string, number>([
  ["<unk>", KINDS.unknown],
  ...["<s>", START, END].map((token) => [token, KINDS.control] as const),
  ...Array.from({ length: 256 }, (_, code) => [byteToken(code), KINDS.byte] as const),
  ["▁", KINDS.normal],
  ...WORDS.map((token) => [token, KINDS.whole] as const),
]);
const TOKENS = [...VOCABULARY.keys()];
const idOf = (token: string) =>
  TOKENS.indexOf(VOCABULARY.has(token) ? token : byteToken(token.charCodeAt(0)));

const HEAD_WIDTH = 32;
const WIDTH = CUES.length * HEAD_WIDTH;

/** The tokens that the model tells apart. */
const KNOWN = ["\n", "1", ...WORDS];

/** What each place of the model's state means. */
const PLACES = [
  "always",
  "is another token",
  ...KNOWN.map((token) => `is ${token}`),
  ...CUES.map((cue) => `saw ${cue}`),
];
const place = (meaning: string) => PLACES.indexOf(meaning);

const zeros = (rows = WIDTH) => Array.from({ length: rows }, () => new Float32Array(WIDTH));
const ones = () => new Float32Array(WIDTH).fill(1);

/** Each token sets two places, so that all have the same length when they are normalized. */
function embeddings() {
  return zeros(TOKENS.length).map((row, id) => {
    const token = KNOWN.find((known) => idOf(known) === id);
    row[place("always")] = 1;
    row[Math.max(place(`is ${token}`), place("is another token"))] = 1;
    return row;
  });
}

/** Each head attends to its cue from every position, and sets the cue's "saw" place to 1 if it is there. */
function attention() {
  const [query, key, value, output] = [zeros(), zeros(), zeros(), zeros()];
  const normalized = Math.sqrt(WIDTH / 2);
  for (const [head, cue] of CUES.entries()) {
    // Position turns a head's last channels the least, so distance does not hide the cue there.
    const channel = (head + 1) * HEAD_WIDTH - 1;
    query[channel][place("always")] = 2;
    key[channel][place(`is ${cue}`)] = 2;
    value[channel][place(`is ${cue}`)] = 1 / normalized;
    output[place(`saw ${cue}`)][channel] = 1;
  }
  return { attn_q: query, attn_k: key, attn_v: value, attn_output: output };
}

function scores() {
  const rows = zeros(TOKENS.length);
  const add = (token: string, meaning: string, score: number) => {
    rows[idOf(token)][place(meaning)] += score * SHARPNESS;
  };
  for (const { token, score, after, cue } of RULES)
    add(token, cue ? `saw ${cue}` : `is ${after}`, score);
  for (const [rank, token] of HABITS.entries()) add(token, "always", HABITS.length - rank);
  // Grammars allow white space nearly everywhere.
  for (const token of [" ", "▁", "\n", "\t", "\r"]) add(token, "always", -5);
  return rows;
}

/** The chat format of Qwen and Hermes, which both servers parse. Jinja is for llama.cpp. */
const JINJA = [
  `{% if tools %}${START}system\n${TOOLS}{{ tools | tojson }}</tools>${END}\n{% endif %}`,
  "{% for message in messages %}",
  `{% if message.role == "tool" %}${START}user\n${RESULT}\n{{ message.content }}\n</tool_response>`,
  `{% else %}${START}{{ message.role }}\n{{ message.content or "" }}`,
  "{% for call in message.tool_calls or [] %}",
  `${CALL}\n{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}\n${CALL_END}`,
  `{% endfor %}{% endif %}${END}\n{% endfor %}`,
  `{% if add_generation_prompt %}${START}assistant\n{% endif %}`,
].join("");

/** The same format as a Go template, for Ollama. */
const GO_TEMPLATE = [
  `{{ if .Tools }}${START}system\n${TOOLS}{{ .Tools }}</tools>${END}\n{{ end }}`,
  "{{ range .Messages }}",
  `{{ if eq .Role "tool" }}${START}user\n${RESULT}\n{{ .Content }}\n</tool_response>`,
  `{{ else }}${START}{{ .Role }}\n{{ .Content }}{{ if .ToolCalls }}${CALL}\n{{ range .ToolCalls }}`,
  '{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\n',
  `{{ end }}${CALL_END}{{ end }}{{ end }}${END}\n{{ end }}${START}assistant\n`,
].join("");

export const modelfileFor = (path: string) =>
  `FROM ${path}\nTEMPLATE """${GO_TEMPLATE}"""\nPARAMETER num_thread 1\nPARAMETER repeat_penalty 1\n`;

const SETTINGS: Record<string, Setting> = {
  "general.architecture": ["text", "llama"],
  "general.file_type": ["unsigned", 0],
  "llama.block_count": ["unsigned", 1],
  "llama.context_length": ["unsigned", CONTEXT],
  "llama.embedding_length": ["unsigned", WIDTH],
  "llama.feed_forward_length": ["unsigned", WIDTH],
  "llama.attention.head_count": ["unsigned", CUES.length],
  "llama.attention.layer_norm_rms_epsilon": ["float", 1e-6],
  "llama.rope.freq_base": ["float", 1e9],
  "tokenizer.chat_template": ["text", JINJA],
  "tokenizer.ggml.model": ["text", "llama"],
  "tokenizer.ggml.tokens": ["text", TOKENS],
  "tokenizer.ggml.token_type": ["signed", [...VOCABULARY.values()]],
  "tokenizer.ggml.scores": ["float", TOKENS.map(() => 0)],
  "tokenizer.ggml.bos_token_id": ["unsigned", idOf("<s>")],
  "tokenizer.ggml.eos_token_id": ["unsigned", idOf(END)],
  "tokenizer.ggml.add_bos_token": ["boolean", false],
  "tokenizer.ggml.add_space_prefix": ["boolean", false],
};

export function tinyModel(): Buffer {
  // The feed-forward block is all zeros, and so adds nothing.
  const unused = { ffn_norm: ones(), ffn_gate: zeros(), ffn_up: zeros(), ffn_down: zeros() };
  const layer = Object.entries({ attn_norm: ones(), ...attention(), ...unused });
  return gguf(SETTINGS, {
    "token_embd.weight": embeddings(),
    ...Object.fromEntries(layer.map(([name, tensor]) => [`blk.0.${name}.weight`, tensor])),
    "output_norm.weight": ones(),
    "output.weight": scores(),
  });
}
