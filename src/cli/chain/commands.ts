import type { InputRequest } from "../../core/request.js";
import { storeArguments } from "../project/store.js";
import { shellWord } from "../terminal/text.js";
import { PLACEHOLDER } from "./answer.js";
import { choicesOf, readValue } from "./values.js";

/** The options that a later command needs in order to reach the same chain. */
export interface Whereabouts {
  store?: string;
  flow?: string;
}

const MOST_CHOICES = 5;

/** How this process was started, since the command may not be on the path. */
function program(): string {
  const { npm_lifecycle_event: event, npm_lifecycle_script: script = "" } = process.env;
  return event === "npx" && script.includes("batonflow") ? "npx batonflow" : "batonflow";
}

/** A command to paste into a shell. Operands that look like options go after `--`. */
export function commandLine(
  name: string,
  operands: readonly string[],
  where: Whereabouts,
  options: readonly string[] = [],
): string {
  const flow = where.flow === undefined ? [] : ["--flow", where.flow];
  const all = [...options, ...flow, ...storeArguments(where.store)];
  const looksLikeOption = operands.some((word) => word.startsWith("-"));
  const words = looksLikeOption ? [...all, "--", ...operands] : [...operands, ...all];
  return `${program()} ${name} ${words.map(shellWord).join(" ")}`.trimEnd();
}

/** The commands that answer a request: one for each choice, or else one to fill in. */
export function answerCommands(request: InputRequest, where: Whereabouts): string[] {
  const line = (answers: string[]): string =>
    commandLine("resume", [request.chainId, ...answers], where, ["--request", request.id]);
  const required = request.parameters.filter((parameter) => parameter.required);
  const wanted = required.length > 0 ? required : request.parameters;
  const [only] = wanted.length === 1 ? wanted : [];
  const choices = only && choicesOf(only.schema);
  if (!only || !choices || choices.length > MOST_CHOICES) {
    return [line(wanted.map(({ name }) => `${name}=${PLACEHOLDER}`))];
  }
  return choices.map((choice) => {
    const reading = readValue(String(choice), only.schema);
    const readsBack = "value" in reading && reading.value === choice && choice !== PLACEHOLDER;
    return line([readsBack ? `${only.name}=${choice}` : `${only.name}:=${JSON.stringify(choice)}`]);
  });
}
