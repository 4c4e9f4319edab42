import { createHash } from "node:crypto";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { appFor } from "./support.js";

function pagesOf(options) {
  const { app } = appFor({}, options);
  return (path) => app.fetch(new Request(`http://localhost${path}`));
}

test.each(["", "/ops"])("the page and its files need no token under %j", async (basePath) => {
  const get = pagesOf({ token: "s3cret", basePath });
  const page = await get(`${basePath}/`);
  expect(page.headers.get("content-type")).toContain("text/html");
  expect(page.headers.get("x-frame-options")).toBe("DENY");
  const policy = page.headers.get("content-security-policy");
  expect(policy).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
  expect(policy).not.toContain("unsafe");

  const files = [...(await page.text()).matchAll(/(?:src|href)="\.(\/[^"]+)"/g)];
  const types = [];
  for (const [, path] of files) {
    const file = await get(basePath + path);
    expect(file.status).toBe(200);
    types.push(file.headers.get("content-type").split(";")[0]);
  }
  expect(types).toEqual(expect.arrayContaining(["text/javascript", "text/css"]));
});

test("the page adds a missing slash to its address, with a script that its policy allows", async () => {
  const page = await pagesOf({ basePath: "/ops" })("/ops");
  const [, script] = /<script>(.*?)<\/script>/.exec(await page.text());
  const hash = createHash("sha256").update(script).digest("base64");
  expect(page.headers.get("content-security-policy")).toContain(`'sha256-${hash}'`);
  const visits = [];
  for (const pathname of ["/ops", "/ops/", "/ops/index.html"]) {
    const location = { origin: "http://localhost", pathname, search: "", hash: "#/inbox" };
    runInNewContext(script, { location: { ...location, replace: (url) => visits.push(url) } });
  }
  expect(visits).toEqual(["http://localhost/ops/#/inbox"]);

  // A host that redirects the slash away must not send the browser round in a circle.
  const location = { origin: "http://localhost", pathname: "/ops", search: "", hash: "" };
  runInNewContext(script, {
    location: { ...location, replace: (url) => visits.push(url) },
    performance: { getEntriesByType: () => [{ redirectCount: 1 }] },
  });
  expect(visits.at(-1)).toBe("http://localhost/ops/index.html");
});

test.each([
  "/..%2findex.js",
  "/%2e%2e%2findex.js",
  "/..%5cindex.js",
  "/%252e%252e/index.js",
  "/assets",
])("%s is not one of its files", async (path) =>
  expect((await pagesOf({})(path)).status).toBe(404),
);

test("it can be left out", async () => {
  expect((await pagesOf({ studio: false })("/")).status).toBe(404);
});
