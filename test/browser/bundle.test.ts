import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { build, type Rolldown } from "vite";
import { expect, onTestFinished, test } from "vitest";
import { expectText, openPage } from "./support/studio.js";

test("the built root import, bundled for a browser, streams, pauses and resumes a flow", async () => {
  const warnings: string[] = [];
  const { output } = (await build({
    configFile: false,
    logLevel: "silent",
    build: {
      write: false,
      rolldownOptions: {
        input: "test/browser/support/page-flow.js",
        onwarn: ({ message }) => void warnings.push(message),
      },
    },
  })) as Rolldown.RolldownOutput;
  // A bundler warns when it has to stub out a Node module.
  expect(warnings).toEqual([]);

  const server = createServer((request, response) => {
    const file = output.find(({ fileName }) => request.url === `/${fileName}`);
    response.setHeader("Content-Security-Policy", "default-src 'self'");
    response.setHeader("Content-Type", file ? "text/javascript" : "text/html");
    const html = `<!doctype html><script type="module" src="/${output[0].fileName}"></script><body>`;
    response.end(file?.type === "chunk" ? file.code : html);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());

  const page = await openPage(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
  await expectText(page.locator("p")).toBe("Checking 1001\nPAUSE_FOR_INPUT");
  await page.getByRole("button", { name: "Refund 1001?" }).click();
  await expectText(page.locator("p")).toBe(
    "Checking 1001\nPAUSE_FOR_INPUT\nINVALID_ANSWER\nRefunded 1001",
  );
});
