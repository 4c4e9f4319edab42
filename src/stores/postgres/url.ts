import { FlowError } from "../../core/errors.js";

const MAY_HOLD_AT = /^(user|password|host|options|application_name|ssl[a-z]+)$/;

function parse(text: string): URL | undefined {
  // "postgres://user@/db?host=/run/postgresql" names a socket, and is not a URL without a host.
  const candidate = text.replace(/^([^/]*\/\/[^/]*@)\//, "$1localhost/");
  if (!/^postgres(ql)?:\/\//i.test(candidate) || !URL.canParse(candidate)) return undefined;
  const url = new URL(candidate);
  // An unescaped "/", "?" or "#" in a password would spill it into the parts that errors show.
  const settings = [...url.searchParams].filter(([name]) => !MAY_HOLD_AT.test(name));
  const spilt = url.hash !== "" || `${url.pathname}${settings}`.includes("@");
  return spilt ? undefined : url;
}

/** Refuses a malformed URL without repeating it, since it may hold a password. */
export function checkUrl(text: string): URL {
  const url = parse(text);
  if (url) return url;
  throw new FlowError(
    "INVALID_ARGUMENT",
    'A PostgreSQL URL must look like "postgres://user:password@host:5432/database". Percent-encode any "/", "?", "#" or "@" in the password.',
  );
}

/** The URL without its user, password and settings, which is safe to print. */
export function describeUrl(text: string): string {
  const url = parse(text);
  return url ? `postgres://${url.host}${url.pathname}` : "postgres://(malformed)";
}
