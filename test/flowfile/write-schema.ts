// After a change to the format: npx tsx test/flowfile/write-schema.ts
import { execSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { flowFileSchema } from "./json-schema.js";

writeFileSync("flow.schema.json", JSON.stringify(flowFileSchema()));
execSync("npx biome format --write flow.schema.json");
