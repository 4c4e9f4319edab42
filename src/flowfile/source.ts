import { FlowError } from "../core/errors.js";

/** One mistake in a flow file. Lines and columns count from 1. */
export interface Problem {
  file: string;
  line: number;
  column: number;
  message: string;
}

declare module "../core/errors.js" {
  interface FlowErrorMembers {
    /** On the `INVALID_FLOW` of a flow file: every mistake found. */
    readonly problems?: readonly Problem[];
  }
}

const MOST_PROBLEMS = 100;

/** The mistakes found so far in a flow file and in those it uses. */
export class Problems {
  readonly #found = new Map<string, Problem>();

  /** An alias repeats its anchor's mistakes, which are kept once. Too many end the search. */
  add(problem: Problem): void {
    const { file, line, column, message } = problem;
    this.#found.set(`${file}:${line}:${column}: ${message}`, problem);
    if (this.#found.size >= MOST_PROBLEMS) this.throwIfAny();
  }

  get count(): number {
    return this.#found.size;
  }

  throwIfAny(): void {
    if (this.count === 0) return;
    const sorted = [...this.#found].sort(
      ([, a], [, b]) => a.file.localeCompare(b.file) || a.line - b.line || a.column - b.column,
    );
    const lines = sorted.map(([line]) => line);
    if (this.count >= MOST_PROBLEMS) lines.push(`Stopped after ${MOST_PROBLEMS} mistakes.`);
    const problems = sorted.map(([, problem]) => problem);
    throw Object.assign(new FlowError("INVALID_FLOW", lines.join("\n")), { problems });
  }
}

/** The text of one flow file. */
export class Source {
  private readonly givenUp = new Set<number>();

  constructor(
    readonly file: string,
    readonly text: string,
    readonly problems: Problems,
  ) {}

  placeOf(offset: number): Omit<Problem, "message"> {
    const lines = this.text.slice(0, offset).split("\n");
    return { file: this.file, line: lines.length, column: (lines.at(-1) as string).length + 1 };
  }

  report(offset: number, message: string): undefined {
    if (!this.givenUp.has(offset)) this.problems.add({ ...this.placeOf(offset), message });
  }

  /** Reports a value that could not be read. What is found wrong with it later only follows from that. */
  giveUp(offset: number, message: string): void {
    this.report(offset, message);
    this.givenUp.add(offset);
  }
}

/** A value in a flow file, which knows where it was written. */
export class Value {
  /** Where its key starts, if it is a member of a map. */
  keyStart: number | undefined;

  constructor(
    readonly source: Source,
    readonly data: unknown,
    readonly start: number,
    readonly end: number,
    /** The members of a map, or the items of a list by index. */
    readonly members: ReadonlyMap<string, Value> = new Map(),
  ) {}

  get(key: PropertyKey): Value | undefined {
    return this.members.get(String(key));
  }

  get items(): Value[] {
    return [...this.members.values()];
  }

  /** Reports at the value, or at its key when the value is left empty. */
  report(message: string): undefined {
    if (this.start === this.end) return this.reportKey(message);
    return this.source.report(this.start, message);
  }

  reportKey(message: string): undefined {
    return this.source.report(this.keyStart ?? this.start, message);
  }

  /** Reports at an index into this value's text. */
  reportAt(index: number, message: string): undefined {
    return this.source.report(this.offsetOf(index), message);
  }

  /** `file:line:column` of an index into this value's text, for an error at run time. */
  placeAt(index: number): string {
    const { file, line, column } = this.source.placeOf(this.offsetOf(index));
    return `${file}:${line}:${column}`;
  }

  /** Quotes, folding and indentation shift text in the file, so a word is found again by count. */
  private offsetOf(index: number): number {
    const text = String(this.data);
    const word = /^(\w+|.)/.exec(text.slice(index))?.[0];
    if (word === undefined) return this.start;
    const earlier = text.slice(0, index).split(word).length;
    const pieces = this.source.text.slice(this.start, this.end).split(word);
    return this.start + (pieces.length > earlier ? pieces.slice(0, earlier).join(word).length : 0);
  }
}
