import { isCancel, select, text } from "@clack/prompts";
import { matchAnswer } from "../../chain/index.js";
import { messageOf } from "../../core/errors.js";
import type { InputRequest, Parameter } from "../../core/request.js";
import { note, style } from "../terminal/output.js";
import { safeLine } from "../terminal/text.js";
import { describeQuestion } from "./report.js";
import { choicesOf, describeSchema, readValue } from "./values.js";

async function askFor(parameter: Parameter, signal: AbortSignal): Promise<unknown> {
  const { name, description, required, schema } = parameter;
  const common = { output: process.stderr, signal };
  const label = safeLine(description ? `${name}: ${description}` : name);
  const choices = choicesOf(schema);
  // Yes or no is typed: a key pressed while the flow was running must not approve anything.
  if (choices && !choices.includes(true)) {
    const options = choices.map((value) => ({ value, label: safeLine(String(value)) }));
    if (!required) options.push({ value: undefined, label: "(leave out)" });
    return select({ ...common, message: label, options });
  }
  const typed = await text({
    ...common,
    message: `${label} (${safeLine(describeSchema(schema))}${required ? "" : "; optional"})`,
    validate(given) {
      if (!given) return required ? "This needs an answer." : undefined;
      const { expected } = readValue(given, schema);
      return expected && `Type ${safeLine(expected)}.`;
    },
  });
  if (isCancel(typed) || !typed) return typed || undefined;
  return (readValue(typed, schema) as { value: unknown }).value;
}

/** Checks one field at once, so that a slip does not mean typing all of them again. */
async function accepts(request: InputRequest, field: Parameter, value: unknown): Promise<boolean> {
  try {
    await matchAnswer(
      [{ ...request, parameters: [field] }],
      [],
      { [field.name]: value },
      request.id,
    );
    return true;
  } catch (error) {
    note(style("yellow", safeLine(messageOf(error))));
    return false;
  }
}

/** Asks on the terminal. Resolves to nothing if the person leaves, or `signal` aborts. */
export async function askInPlace(
  request: InputRequest,
  signal: AbortSignal,
): Promise<Record<string, unknown> | undefined> {
  note(style("bold", describeQuestion(request).join("\n")));
  if (request.parameters.length === 0) {
    const pressed = await text({ output: process.stderr, signal, message: "Press Enter to go on" });
    return isCancel(pressed) ? undefined : {};
  }
  const entries: [string, unknown][] = [];
  for (const parameter of request.parameters) {
    let value = await askFor(parameter, signal);
    while (!isCancel(value) && !(await accepts(request, parameter, value))) {
      value = await askFor(parameter, signal);
    }
    if (isCancel(value)) return undefined;
    if (value !== undefined) entries.push([parameter.name, value]);
  }
  return Object.fromEntries(entries);
}
