import { createRequire } from "node:module";
import { FlowError } from "../core/errors.js";

/** The optional peer, loaded so that its absence gets a message that says what to install. */
export function loadApi(): typeof import("@opentelemetry/api") {
  try {
    return createRequire(import.meta.url)("@opentelemetry/api");
  } catch (cause) {
    const message = "batonflow/otel needs OpenTelemetry. Run: npm install @opentelemetry/api";
    throw new FlowError("MISSING_DEPENDENCY", message, { cause });
  }
}
