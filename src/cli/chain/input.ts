import { fstatSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { FlowError, messageOf } from "../../core/errors.js";
import { type JsonSchema, toJsonSchema } from "../../core/schema.js";
import { inputSchemaOf, type Node, nodesOf, problemWithInput } from "../../engine/index.js";
import { decodeText } from "../../flowfile/decode.js";
import { usageError } from "../exit.js";
import { note } from "../terminal/output.js";
import { isJsonText, parseAssignments, readAssignments, readJson, readValue } from "./values.js";

export interface InputOptions {
  inputFile?: string;
  inputFormat?: "text" | "json";
}

/** Text as an editor saved it, without its last line break. */
function decode(bytes: Buffer): string {
  return decodeText(bytes, "The input").replace(/\r?\n$/, "");
}

/** A program that starts this one often leaves it a socket as stdin, and never writes or closes it. */
async function hasPipedInput(): Promise<boolean> {
  const stdin = fstatSync(0);
  if (!stdin.isSocket()) return stdin.isFile() || stdin.isFIFO();
  return new Promise((resolve) => {
    process.stdin.once("readable", () => resolve(process.stdin.readableLength > 0));
    setTimeout(resolve, 300, false);
  });
}

async function readStdin(): Promise<string> {
  const hint = setTimeout(note, 3000, "Reading the input from stdin…");
  return decode(await buffer(process.stdin).finally(() => clearTimeout(hint)));
}

async function textOf(argument?: string, file?: string): Promise<string | undefined> {
  if (argument !== undefined && file !== undefined) {
    throw usageError("Give the input as an argument or with --input-file, not both.");
  }
  if ((argument ?? file) === "-") return readStdin();
  if (argument !== undefined) return argument;
  if (file === undefined) return ((await hasPipedInput()) && (await readStdin())) || undefined;
  return readFile(file).then(decode, (error) => {
    const why = error.code === "ENOENT" ? "there is no such file" : messageOf(error);
    throw usageError(`The input ${JSON.stringify(file)} cannot be read: ${why}.`);
  });
}

/** A flow's input, read by its schema. Without one, a JSON object or array is parsed and all else is text. */
export async function readInput(
  node: Node,
  argument: string | undefined,
  { inputFile, inputFormat }: InputOptions,
): Promise<unknown> {
  const text = await textOf(argument, inputFile);
  if (text === undefined || inputFormat === "text") return text;
  const schema = inputSchemaOf(node);
  const isDocument =
    /\.json$/i.test(inputFile ?? "") || (/^\s*[[{]/.test(text) && isJsonText(text));
  const isJson = inputFormat === "json" || (!schema && isDocument);
  if (!isJson && !schema) return text;
  const reading = isJson ? readJson(text) : readValue(text, schema as JsonSchema);
  if ("value" in reading) return reading.value;
  const given = JSON.stringify(text.slice(0, 200));
  throw usageError(`The input must be ${reading.expected}, not ${given}.`);
}

/** Refuses an input that the flow would refuse, before a chain is stored that no retry can mend. */
export async function checkInput(node: Node, input: unknown): Promise<void> {
  const problem = await problemWithInput(node, input);
  if (problem === undefined) return;
  const message =
    input === undefined
      ? "This flow needs an input. Give it as an argument, with --input-file, or on stdin."
      : `The input is not valid: ${problem}.`;
  throw new FlowError("INVALID_INPUT", message);
}

/** The memory that `--set` gives. A value that a step has as a parameter is read by that schema. */
export function readMemory(root: Node, words: readonly string[]): Record<string, unknown> {
  const fields = new Map(nodesOf(root).flatMap((node) => Object.entries(node.parameters ?? {})));
  const schemaOf = (name: string): JsonSchema | undefined => {
    const field = fields.get(name);
    return field && toJsonSchema(field);
  };
  return readAssignments(parseAssignments(words), schemaOf, "INVALID_ARGUMENT");
}
