import { getMimeType } from "hono/utils/mime";
import { Refusal } from "./refusal.js";

/** No segment starts with a dot, so no path leaves the Studio's folder. */
const FILE = /^(\/[\w-][\w.-]*)+$/;

/**
 * The page finds its files and the API by relative URLs, which need its own to end in a slash.
 * Under a prefix that a framework strips, only the browser can see whether it does. Next.js
 * redirects the slash away again, so after a redirect the page goes to index.html, which serves too.
 */
const ADD_SLASH =
  "/\\/(index\\.html)?$/.test(location.pathname)||" +
  'location.replace(location.origin+location.pathname+"/"+' +
  '(globalThis.performance?.getEntriesByType("navigation")[0]?.redirectCount?"index.html":"")+' +
  "location.search+location.hash)";

async function policy(): Promise<string> {
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(ADD_SLASH));
  return [
    "default-src 'none'",
    `script-src 'self' 'sha256-${btoa(String.fromCharCode(...new Uint8Array(hash)))}'`,
    "style-src 'self'",
    "img-src 'self' data:",
    "font-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join("; ");
}

/** The files are no part of a bundle, so they are looked for wherever the package is installed. */
async function read(path: string): Promise<Uint8Array | undefined> {
  try {
    // Loaded late, so that the API also runs where there is no file system.
    const { readFile } = await import("node:fs/promises");
    const { createRequire } = await import("node:module");
    const manifest = createRequire(import.meta.url ?? __filename).resolve("batonflow/package.json");
    return await readFile(manifest.replace(/package\.json$/, `dist/studio${path}`));
  } catch {
    return undefined;
  }
}

/** A file of the built Studio. The files are the same for everyone, so they need no token. */
export async function studioFile(path: string): Promise<Response> {
  const isPage = path === "/" || path === "/index.html";
  const file = isPage ? await read("/index.html") : FILE.test(path) && (await read(path));
  if (!file) {
    const message = isPage
      ? "The Studio's files are not here. If this is a bundle, keep batonflow external and deploy all of node_modules/batonflow with it (in Next.js: serverExternalPackages and outputFileTracingIncludes). The API is under api/."
      : "There is no such file. The API is under api/.";
    throw new Refusal("ROUTE_NOT_FOUND", message);
  }
  if (!isPage) {
    // The build puts a hash of each asset in its name.
    const cache = path.startsWith("/assets/") ? "max-age=31536000, immutable" : "no-cache";
    const type = getMimeType(path) ?? "application/octet-stream";
    return new Response(file, { headers: { "Content-Type": type, "Cache-Control": cache } });
  }
  const html = new TextDecoder()
    .decode(file)
    .replace(/<script|<\/head>/, (tag) => `<script>${ADD_SLASH}</script>${tag}`);
  const headers = {
    "Content-Type": "text/html; charset=utf-8",
    "Cache-Control": "no-cache",
    "Content-Security-Policy": await policy(),
  };
  return new Response(html, { headers });
}
