import { readFileSync } from "node:fs";
import { join } from "node:path";
import { LLMock } from "@copilotkit/aimock";
import { Chess } from "chess.js";
import { describe, expect, it, onTestFinished } from "vitest";
import { scratch } from "../support/harness.js";
import { node } from "./support.js";

const example = (name, args, options?) =>
  node(["--import", "tsx", `examples/${name}/main.ts`, ...args], options);

/** The environment in which an example's model is an aimock that answers with `reply`. */
async function mocked(reply) {
  const mock = new LLMock({ port: 0, host: "127.0.0.1" });
  mock.onMessage(/./, (request) => ({ content: reply(request.messages.at(-1).content) }));
  await mock.start();
  onTestFinished(() => mock.stop());
  return { BATONFLOW_MODEL: "openai/m", OPENAI_API_KEY: "none", OPENAI_BASE_URL: `${mock.url}/v1` };
}

describe("chess", () => {
  function table() {
    const folder = scratch();
    const read = () => {
      const game = new Chess();
      game.loadPgn(readFileSync(join(folder, "g.pgn"), "utf8"));
      return game;
    };
    return { args: ["--store", join(folder, "chess.db"), "--id", "g"], read };
  }

  it("plays a full game with no key, through a kill", async () => {
    const { args, read } = table();
    const onOutput = (text, child) => text.split(" plays ").length > 6 && child.kill("SIGKILL");
    const killed = await example("chess", args, { onOutput });
    const resumed = await example("chess", args);
    expect([killed.signal, resumed.code]).toEqual(["SIGKILL", 0]);
    const game = read();
    expect(game.isGameOver()).toBe(true);
    const shown = ({ stdout }) => [...stdout.matchAll(/ plays (\S+)/g)].map(([, move]) => move);
    const [before, after] = [shown(killed), shown(resumed)];
    expect(game.history().slice(0, before.length)).toEqual(before);
    expect(before.length + after.length).toBeLessThanOrEqual(game.history().length + 1);
  });

  it("sets a person against a model, and gives each the reason for an illegal move", async () => {
    const { args, read } = table();
    const env = await mocked((text) => {
      if (text.includes("g4\n")) return "I play **Qh4#**.";
      return text.includes('"Ke4" is not a legal move') ? "e5" : "Ke4";
    });
    const first = await example("chess", [...args, "--white", "person"], {
      env,
      input: "e9\nf3\n",
    });
    expect(first.stdout).toMatch(
      /"e9" is not a legal move[\s\S]*black plays e5[\s\S]*waits for a move/,
    );
    const second = await example("chess", args, { env, input: "g2g4\n" });
    expect(second.stdout).toContain("0-1: checkmate");
    expect(read().history()).toEqual(["f3", "e5", "g4", "Qh4#"]);
  });
});

describe("the town", () => {
  const args = (ticks) => [
    "--store",
    join(scratch(), "town.db"),
    "--ticks",
    ticks,
    "--pause",
    "1ms",
  ];

  it("spreads news from those who were there to everyone, with no key", async () => {
    const { stdout } = await example("town", [...args("10"), "--news", "Fire!", "--at", "harbour"]);
    expect(stdout).toContain("simple rules");
    expect(/the (\w+) says/.exec(stdout)[1]).toBe("fisher");
    expect(stdout.match(/has heard: Fire!/g)).toHaveLength(5);
  });

  it("tells a model only what happened where its resident stood", async () => {
    const env = await mocked((text) => {
      const goTo = /You are at the (\w+)/.exec(text)[1];
      return JSON.stringify({
        say: text.includes("whale") ? "A whale, they say." : "",
        do: "waits",
        goTo,
      });
    });
    const { stdout } = await example("town", args("3"), { env });
    expect(stdout).toMatch(/mayor has heard: A whale is in the bay! \| A whale, they say\./);
    expect(stdout).toContain("baker has heard: nothing");
  });
});

it("the guardrails mask a card and stop a refund", async () => {
  const { stdout } = await example("guardrail", []);
  expect(stdout).toContain("would see: Refund 900 to my card [card].");
  expect(stdout).toContain("Refunds over 500 are not allowed");
});
