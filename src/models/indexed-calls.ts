function withIndexes(line: string): string {
  if (!line.startsWith("data:") || !line.includes('"tool_calls"')) return line;
  try {
    const event = JSON.parse(line.slice("data:".length));
    for (const delta of event.choices[0].delta.tool_calls) delta.index ??= 0;
    return `data: ${JSON.stringify(event)}`;
  } catch {
    // Whatever this is, the provider package is the one to judge it.
    return line;
  }
}

/**
 * A `fetch` for chat-completions streams. Mistral's tool calls have no index, and OpenAI's provider
 * package refuses them for that. Calls that come to share one are told apart by `ChatChunks`.
 */
export const fetchWithIndexedCalls: typeof fetch = async (url, init) => {
  const response = await fetch(url, init);
  if (!response.ok || !response.body) return response;
  let rest = "";
  const rewriter = new TransformStream<string, string>({
    transform(text, output) {
      const lines = (rest + text).split("\n");
      rest = lines.pop() as string;
      output.enqueue(lines.map((line) => `${withIndexes(line)}\n`).join(""));
    },
    flush: (output) => output.enqueue(withIndexes(rest)),
  });
  const text = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(rewriter);
  return new Response(text.pipeThrough(new TextEncoderStream()), response);
};
