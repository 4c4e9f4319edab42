import { messageOf } from "../core/errors.js";
import { hideSecrets, shorten } from "./text.js";

interface Details {
  /** Another try may succeed. */
  transient: boolean;
  statusCode?: number;
  /** The server's `Retry-After`, in milliseconds. */
  retryAfter?: number;
}

interface ProviderError {
  statusCode?: unknown;
  status?: unknown;
  code?: unknown;
  cause?: { code?: unknown };
  isRetryable?: boolean;
  responseHeaders?: Record<string, string | undefined>;
}

function retryAfterIn(headers: ProviderError["responseHeaders"] = {}): number | undefined {
  const given = headers["retry-after"] ?? "";
  const readings = [
    Number(headers["retry-after-ms"] || Number.NaN),
    Number(given || Number.NaN) * 1000,
    Date.parse(given) - Date.now(),
  ];
  const wait = readings.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(wait, 0);
}

function isStatus(value: unknown): value is number {
  return typeof value === "number" && value >= 400 && value < 600;
}

/** For a model that does not say what is retryable, as the AI SDK's own providers do. */
function isConnectionFault({ code, cause }: ProviderError): boolean {
  return /^(ECONN|EPIPE|ETIMEDOUT|EAI_AGAIN|UND_ERR_(SOCKET|\w+_TIMEOUT))/.test(
    String(cause?.code ?? code),
  );
}

/**
 * Why a model call failed. It stands in for the provider's own error, which holds the whole request
 * and would be stored with the chain.
 */
export class ModelError extends Error {
  readonly transient: boolean;
  readonly statusCode: number | undefined;
  readonly retryAfter: number | undefined;

  constructor(message: string, details: Details) {
    super(message);
    this.transient = details.transient;
    this.statusCode = details.statusCode;
    this.retryAfter = details.retryAfter;
  }

  /** `midStream` is whether the server had accepted the request. */
  static from(thrown: unknown, midStream: boolean): ModelError {
    if (thrown instanceof ModelError) return thrown;
    const error: ProviderError = Object(thrown);
    const statusCode = [error.statusCode, error.status, error.code].find(isStatus);
    const transient = statusCode
      ? statusCode === 429 || statusCode >= 500
      : midStream || (error.isRetryable ?? isConnectionFault(error));
    const retryAfter = retryAfterIn(error.responseHeaders);
    return new ModelError(messageOf(thrown), { transient, statusCode, retryAfter });
  }

  /** A copy to store and show. Servers quote a key that they refuse, so `secrets` are taken out. */
  describe(model: string, secrets: readonly (string | undefined)[]): ModelError {
    const text = hideSecrets(this.message, secrets);
    const what = this.statusCode ? `answered with status ${this.statusCode}` : "gave no reply";
    return new ModelError(`Model "${model}" ${what}: ${shorten(text, 500)}`, this);
  }
}
ModelError.prototype.name = "ModelError";
