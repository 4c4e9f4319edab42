import { patientFetch } from "./patient-fetch.js";

/** Ollama signs each chunk with this, under whatever name it is reached. */
export const OLLAMA_MARK = '"system_fingerprint":"fp_ollama"';

/** A request of fewer bytes than this fits any context that Ollama is likely to have. */
const SURELY_FITS = 2000;
/** Text seldom has more than this many bytes for each token. */
const MOST_BYTES_PER_TOKEN = 5;

interface ChatMessage {
  content?: string | { text?: string }[] | null;
  tool_calls?: { function: { name: string; arguments: string } }[];
}

interface NativeRequest {
  model: string;
  messages: object[];
  tools: unknown;
}

/** The same message for Ollama's own API. Images are left out, so it is never the longer of the two. */
function nativeForm({ content, tool_calls, ...rest }: ChatMessage): object {
  return {
    ...rest,
    content: Array.isArray(content)
      ? content.map(({ text }) => text ?? "").join("")
      : (content ?? ""),
    tool_calls: tool_calls?.map(({ function: call }) => ({
      function: { name: call.name, arguments: JSON.parse(call.arguments) },
    })),
  };
}

/** The context that the request exceeds, if it does. Ollama's own API is asked for one token, with cutting turned off. */
async function exceededContext(
  root: string,
  init: RequestInit,
  request: NativeRequest,
  size: number,
): Promise<number | undefined> {
  const loaded = await (await patientFetch(`${root}/api/ps`, init)).json();
  const names = [request.model, `${request.model}:latest`].map((name) => name.toLowerCase());
  const { models } = loaded as { models: { name: string; context_length: number }[] };
  const limit = models.find(({ name }) => names.includes(name.toLowerCase()))?.context_length;
  // A token is at least one byte, and a template adds some. A model that is not listed does not run on this server.
  if (!limit || size < limit / 2) return undefined;
  const body = JSON.stringify({
    ...request,
    truncate: false,
    stream: false,
    options: { num_predict: 1 },
  });
  const answer = await patientFetch(`${root}/api/chat`, { ...init, method: "POST", body });
  return /exceeds the (available )?context/.test(await answer.text()) && !answer.ok
    ? limit
    : undefined;
}

/**
 * Says so if Ollama cut the prompt of the request that it has just answered. Over Chat Completions it
 * drops old messages, then part of the last, and reports neither. `canAsk` is whether the server is
 * known to be Ollama itself, and `counted` is the number of tokens that it says it read.
 */
export async function whyCut(
  url: string,
  { body, headers, signal }: RequestInit,
  canAsk: boolean,
  counted: number,
): Promise<string | undefined> {
  if (String(body).length < SURELY_FITS / 3) return undefined;
  const { model, messages, tools } = JSON.parse(String(body));
  const request = { model, messages: messages.map(nativeForm), tools };
  const size = new TextEncoder().encode(JSON.stringify(request)).length;
  if (size < SURELY_FITS) return undefined;
  // Behind a gateway that passes on only Chat Completions, the one sign is a count that just fills a context.
  const isFull =
    counted >= 2048 &&
    Number.isInteger(Math.log2(counted)) &&
    size > counted * MOST_BYTES_PER_TOKEN;
  const guess = isFull ? counted : undefined;
  const root = url.replace(/\/v1\/chat\/completions.*/, "");
  const limit = canAsk
    ? await exceededContext(root, { headers, signal }, request, size).catch(() => guess)
    : guess;
  return limit === undefined
    ? undefined
    : `the prompt exceeds the context of ${limit} tokens, so Ollama cut it. ` +
        "Start Ollama with a higher OLLAMA_CONTEXT_LENGTH, or send less, as with a conversation's window";
}
