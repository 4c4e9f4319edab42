import { Setting, stored } from "../ui/setting";
import type { ErrorResponse } from "./types";

/** Kept for this tab only, and sent nowhere but in the header. */
export const token = stored("sessionStorage", "token");
/** Whether the server answered the latest call, and accepted the token. */
export const connection = new Setting<"open" | "lost" | "unauthorized">("open");

/** A failed call. `status` is 0 when there was no response. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function chainPath(id: string, rest = ""): string {
  return `chains/${encodeURIComponent(id)}${rest}`;
}

/** Calls the API beside this page. Rejects with an `ApiError` unless the status is a success. */
export async function call(path: string, init: RequestInit = {}): Promise<Response> {
  const sent = token.get();
  const headers = new Headers(init.headers);
  if (sent) headers.set("Authorization", `Bearer ${sent}`);
  const response = await fetch(`api/${path}`, { ...init, headers, cache: "no-store" }).catch(() => {
    if (!init.signal?.aborted && connection.get() === "open") connection.set("lost");
    throw new ApiError(0, "UNREACHABLE", "The server did not answer. Check that it is running.");
  });
  if (response.status === 401 && sent === token.get()) connection.set("unauthorized");
  else if (connection.get() === "lost") connection.set("open");
  if (response.ok) return response;

  const body: Partial<ErrorResponse> | undefined = await response.json().catch(() => undefined);
  const { code = "HTTP_ERROR", message = `The server answered ${response.status}.` } =
    body?.error ?? {};
  throw new ApiError(response.status, code, message);
}

export async function get<T>(path: string): Promise<T> {
  return (await call(path)).json();
}

export async function post<T>(path: string, body: object): Promise<T> {
  const headers = { "Content-Type": "application/json" };
  return (await call(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}
