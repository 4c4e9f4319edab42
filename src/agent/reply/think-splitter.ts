const OPEN = "<think>";
const CLOSE = "</think>";

export type Piece = { type: "text" | "reasoning"; text: string };

/** Parts a leading `<think>` block from the answer, wherever the stream's pieces cut its tags. */
export class ThinkSplitter {
  private state: "start" | "thinking" | "gap" | "answer" = "start";
  /** Text whose meaning depends on what follows. */
  private held = "";

  push(delta: string): Piece[] {
    const pieces: Piece[] = [];
    let text = this.held + delta;
    this.held = "";
    if (this.state === "start") {
      const trimmed = text.trimStart();
      if (trimmed.startsWith(OPEN)) {
        this.state = "thinking";
        text = trimmed.slice(OPEN.length);
      } else if (OPEN.startsWith(trimmed)) {
        this.held = text;
        return pieces;
      } else this.state = "answer";
    }
    if (this.state === "thinking") {
      const end = text.indexOf(CLOSE);
      const certain = end === -1 ? beforeUnfinishedTag(text) : end;
      if (certain > 0) pieces.push({ type: "reasoning", text: text.slice(0, certain) });
      if (end === -1) {
        this.held = text.slice(certain);
        return pieces;
      }
      this.state = "gap";
      text = text.slice(end + CLOSE.length);
    }
    if (this.state === "gap") text = text.trimStart();
    if (text === "") return pieces;
    this.state = "answer";
    return [...pieces, { type: "text", text }];
  }

  /** What was held back, once nothing more will come. */
  flush(): Piece[] {
    const { held: text, state } = this;
    this.held = "";
    return text === "" ? [] : [{ type: state === "thinking" ? "reasoning" : "text", text }];
  }
}

function beforeUnfinishedTag(text: string): number {
  const start = text.lastIndexOf("<");
  return start !== -1 && CLOSE.startsWith(text.slice(start)) ? start : text.length;
}
