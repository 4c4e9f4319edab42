import type { Message } from "../../core/message.js";
import { type ModelOptions, mergeModelOptions } from "../../core/model-options.js";
import type { JsonSchema } from "../../core/schema.js";
import { providerOf } from "../language-model.js";
import { wellFormed } from "../text.js";
import { type Dialect, dialectOf } from "./dialects.js";
import { fitHistory } from "./fit-history.js";
import { type FittedSchema, fitSchema } from "./fit-schema.js";
import { isProviderTool, type ModelRequest, type OfferedTool, type ToolChoice } from "./request.js";
import { wireTurn } from "./wire.js";

export interface FittedRequest {
  /** For the AI SDK's `doStream`. */
  readonly options: object;
  readonly dialect: Dialect;
  /** The names of the tools that went by another, by that other name. */
  readonly renamed: ReadonlyMap<string, string>;
  readonly warnings: readonly string[];
}

function schemaFor(json: JsonSchema, { schemas }: Dialect, use: "reply" | "tool"): FittedSchema {
  if (schemas) return fitSchema(json, schemas, use);
  if (use === "tool") return { schema: json, strict: false, features: new Set() };
  return fitSchema(json, { formats: /(?:)/ }, use);
}

function offeredTools(
  { tools, toolChoice, outputSchema }: ModelRequest,
  dialect: Dialect,
): readonly OfferedTool[] {
  const makesRoom = outputSchema !== undefined && dialect.formatExcludesTools;
  if (toolChoice === "none" && (dialect.ignoresToolChoice || makesRoom)) return [];
  if (typeof toolChoice !== "object" || !dialect.ignoresToolChoice) return tools;
  return tools.filter(({ name }) => name === toolChoice.toolName);
}

function wireTool(tool: OfferedTool, name: string, dialect: Dialect): object {
  const { description, inputSchema, settings } = tool;
  if (isProviderTool(tool)) return { ...settings, name };
  const wantsStrict = settings?.strict === true;
  // Gemini takes a record only as text, strict or not.
  const isEnforced = wantsStrict && !dialect.schemas?.recordsAsText;
  const fitted = schemaFor(inputSchema, dialect, isEnforced ? "reply" : "tool");
  const isTooLoose =
    (dialect.hasStrictMode && !fitted.strict) ||
    dialect.schemas?.cannotBeStrict?.some((feature) => fitted.features.has(feature));
  const isRefused = wantsStrict ? isTooLoose : dialect.strictByDefault;
  const strict = isRefused ? { strict: false } : {};
  // Gemini is sent nothing of a schema without fields, so what that says goes with the tool.
  const { properties, description: note } = fitted.schema;
  const isDropped = dialect.schemas?.recordsAsText && Object.keys(properties ?? {}).length === 0;
  const text = wellFormed([description, isDropped && note].filter(Boolean).join(" "));
  return {
    ...settings,
    ...strict,
    type: "function",
    name,
    description: text,
    inputSchema: fitted.schema,
  };
}

/** The response format, if the provider can enforce it now, and what the model must be told besides. */
function formatOf(
  json: JsonSchema,
  hasTools: boolean,
  dialect: Dialect,
): { format?: object; strict?: boolean; note?: string } {
  const { schema, strict, features } = schemaFor(json, dialect, "reply");
  const order = hasTools ? "Call the tools that you need first. Then give" : "Give";
  const note = `${order} your answer as JSON that fits this JSON Schema, and nothing else:\n${JSON.stringify(json)}`;
  if (hasTools && dialect.formatExcludesTools) return { note };
  if (dialect.schemas?.cannotEnforce?.some((feature) => features.has(feature))) {
    return { format: dialect.hasJsonMode ? { type: "json" } : undefined, note };
  }
  return { format: { type: "json", schema }, strict, note: dialect.hidesFormat ? note : undefined };
}

/** Says in words what a `toolChoice` asks for. */
export function demandOf(choice: ToolChoice | undefined): string | undefined {
  if (typeof choice === "object") return `Call the tool "${choice.toolName}" now.`;
  return choice === "required" ? "Call one of the tools now." : undefined;
}

/** Anthropic and Google take system messages only at the start. Notes join the last, as some templates take only one. */
function systemOf(messages: readonly Message[], notes: readonly (string | undefined)[]): object[] {
  const system = messages
    .filter(({ text, parts }) => text.trim() !== "" || parts[0]?.providerMetadata)
    .map(({ text, parts }) => ({ content: text, providerOptions: parts[0]?.providerMetadata }));
  if (notes.some(Boolean)) {
    const last = system.pop();
    const content = [last?.content, ...notes].filter(Boolean).join("\n\n");
    system.push({ content, providerOptions: last?.providerOptions });
  }
  return system.map((message) => ({
    ...message,
    role: "system",
    content: wellFormed(message.content),
  }));
}

function settingsOf(
  { model, modelOptions }: ModelRequest,
  dialect: Dialect,
  isLoose: boolean,
): ModelOptions {
  const loose = { strictJsonSchema: false };
  const names = ["openai", "openaiCompatible", ...(providerOf(model) === "azure" ? ["azure"] : [])];
  const base = isLoose
    ? { providerOptions: Object.fromEntries(names.map((name) => [name, loose])) }
    : {};
  const settings = mergeModelOptions(base, modelOptions);
  if (dialect.options) settings.providerOptions = dialect.options(settings.providerOptions ?? {});
  return settings;
}

/**
 * The one place where a request is fitted to its provider: history, ids, files, tools and schemas.
 * With `continues`, the last message is a reply that the model paused and is to go on with.
 */
export function fitRequest(request: ModelRequest, continues: boolean): FittedRequest {
  const { model, messages, toolChoice, outputSchema } = request;
  const dialect = dialectOf(model);
  const tools = offeredTools(request, dialect);
  const { format, strict, note } = outputSchema
    ? formatOf(outputSchema, tools.length > 0, dialect)
    : {};
  const settings = settingsOf(request, dialect, strict === false);

  const names = request.tools.map(({ name }) => name);
  const nameOf = (name: string): string => {
    if (dialect.takesName?.(name) ?? true) return name;
    let other = name;
    do other = `_${other}`.slice(0, 64);
    while (names.includes(other) && /[^_]/.test(other));
    return other;
  };
  const defined = request.tools.filter(isProviderTool);
  const provider = providerOf(model);
  // Provider options can turn on tools too, such as MCP servers that Anthropic calls.
  const mayRun =
    continues || tools.some(isProviderTool) || request.modelOptions.providerOptions?.[provider];
  const warnings: string[] = [];
  const turns = fitHistory(
    messages.filter(({ role }) => role !== "system"),
    {
      dialect,
      providerOptions: settings.providerOptions ?? {},
      runs: mayRun ? provider : undefined,
      continues,
      warn: (message) => warnings.push(message),
    },
  );
  const spelling = {
    version: model.specificationVersion,
    nameOf,
    isDefined: (tool: string) => defined.some(({ name }) => name === tool),
    reasoningField: dialect.reasoningField,
  };
  const notes = [note, dialect.ignoresToolChoice ? demandOf(toolChoice) : undefined];
  const choice =
    typeof toolChoice === "object"
      ? { type: "tool", toolName: nameOf(toolChoice.toolName) }
      : { type: toolChoice };
  const options = {
    ...settings,
    prompt: [
      ...systemOf(
        messages.filter(({ role }) => role === "system"),
        notes,
      ),
      ...turns.map((turn) => wireTurn(turn, spelling)),
    ],
    tools:
      tools.length > 0
        ? tools.map((tool) => wireTool(tool, nameOf(tool.name), dialect))
        : undefined,
    toolChoice: tools.length > 0 && toolChoice ? choice : undefined,
    responseFormat: format,
    includeRawChunks: true,
  };
  return {
    options,
    dialect,
    renamed: new Map(names.map((name) => [nameOf(name), name])),
    warnings,
  };
}
