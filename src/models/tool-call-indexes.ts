interface Delta {
  index?: number;
  id?: string;
  function?: { name?: string; arguments?: string };
}

interface Call {
  readonly index: number;
  readonly id: string | undefined;
  arguments: string;
}

function isWhole(json: string): boolean {
  try {
    JSON.parse(json.trim() || "{}");
    return true;
  } catch {
    return false;
  }
}

/** Gives each tool call of one reply an index of its own. */
class Numbering {
  private readonly calls: Call[] = [];
  /** The call that each of the server's indexes last stood for. */
  private readonly latest = new Map<number | undefined, Call>();

  rewrite(line: string): string {
    if (!line.startsWith("data:") || !line.includes('"tool_calls"')) return line;
    try {
      const event = JSON.parse(line.slice("data:".length));
      for (const delta of event.choices[0].delta.tool_calls) this.number(delta);
      return `data: ${JSON.stringify(event)}`;
    } catch {
      // Whatever this is, the provider package is the one to judge it.
      return line;
    }
  }

  private number(delta: Delta): void {
    const { id, index, function: { name, arguments: piece } = {} } = delta;
    const last = this.latest.get(index);
    const known = id && index === undefined ? this.calls.find((each) => each.id === id) : undefined;
    // Some servers change the id with every piece, so a new one alone does not start a call.
    const starts = name && id && id !== last?.id && isWhole(last?.arguments ?? "");
    let call = known ?? (starts ? undefined : last);
    if (!call) {
      call = { index: this.calls.length, id, arguments: "" };
      this.calls.push(call);
    }
    call.arguments += piece ?? "";
    this.latest.set(index, call);
    delta.index = call.index;
  }
}

/**
 * A `fetch` for chat-completions streams. Some servers give every tool call the index 0, and the
 * provider packages then drop a second call to the same tool if its arguments start blank.
 */
export const fetchWithDistinctCalls: typeof fetch = async (url, init) => {
  const response = await fetch(url, init);
  if (!response.ok || !response.body) return response;
  const numbering = new Numbering();
  let rest = "";
  const rewriter = new TransformStream<string, string>({
    transform(text, output) {
      const lines = (rest + text).split("\n");
      rest = lines.pop() as string;
      output.enqueue(lines.map((line) => `${numbering.rewrite(line)}\n`).join(""));
    },
    flush: (output) => output.enqueue(numbering.rewrite(rest)),
  });
  const text = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(rewriter);
  return new Response(text.pipeThrough(new TextEncoderStream()), response);
};
