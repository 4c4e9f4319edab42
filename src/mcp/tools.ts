import { Validator } from "@cfworker/json-schema";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { defineSchema } from "../agent/schemas.js";
import { Message, type Part } from "../core/message.js";
import type { JsonSchema, Schema } from "../core/schema.js";

/** Checks arguments here too, so that nobody is asked to approve a call that cannot run. */
export function argumentsSchema({ $schema, ...json }: JsonSchema): Schema {
  const draft = String($schema).includes("draft-07") ? "7" : "2020-12";
  return defineSchema(json, (value) => {
    try {
      const { errors } = new Validator(structuredClone(json), draft).validate(value);
      const first = errors.find(({ keyword }) => keyword !== "properties" && keyword !== "items");
      const where = first?.instanceLocation.slice(2);
      if (first) return { problem: `${where && `${where}: `}${first.error.replace(/\.$/, "")}` };
    } catch {
      // A schema that this validator cannot read is left to the server.
    }
    return { value };
  });
}

function partOf(content: CallToolResult["content"][number]): Part {
  if (content.type === "text") return { type: "text", text: content.text };
  if (content.type === "resource_link")
    return { type: "text", text: `${content.name}: ${content.uri}` };
  if (content.type === "resource" && "text" in content.resource) {
    return { type: "text", text: content.resource.text };
  }
  const { mimeType = "binary data" } = content.type === "resource" ? content.resource : content;
  const data =
    content.type === "resource" ? (content.resource as { blob: string }).blob : content.data;
  // A provider refuses the whole request over one file of a type that it does not take.
  return /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/.test(mimeType)
    ? { type: "file", mediaType: mimeType, data }
    : { type: "text", text: `(a file of type ${mimeType}, which cannot be shown)` };
}

/** Text, or a Message when there are images. Throws what the server reports as the tool's error. */
export function resultOf(result: CallToolResult, path: string): unknown {
  const { content = [], structuredContent, isError } = result;
  const parts = content.map(partOf);
  const text = parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
  if (isError) throw new Error(text || "the server gave no reason");
  const files = parts.filter(({ type }) => type === "file");
  // With an author already, it is not announced to readers as a reply.
  if (files.length > 0) return new Message("tool", [{ type: "text", text }, ...files], { path });
  return text || (structuredContent ?? "");
}
