// Plays one game. Kill it at any moment; the same command with its --id goes on from the last move.
//   npx tsx examples/chess/main.ts [--white PLAYER] [--black PLAYER] [--id ID] [--store FILE] [--pgn FILE]
// A player is "search", "person" or "provider/name". The default is BATONFLOW_MODEL, or else "search".
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { Runtime } from "batonflow";
import { model } from "batonflow/models";
import { sqlite } from "batonflow/sqlite";
import chess, { type Ending, playerOf, replay } from "./flow.js";

async function play(): Promise<void> {
  const text = { type: "string" } as const;
  const { values } = parseArgs({
    options: { white: text, black: text, id: text, store: text, pgn: text },
  });
  const { id = `chess-${Date.now().toString(36)}`, store = ".batonflow/chess.db" } = values;
  const { pgn = join(dirname(store), `${encodeURIComponent(id)}.pgn`) } = values;

  mkdirSync(dirname(store), { recursive: true });
  // A short lease, so that a killed game can be taken over at once.
  const runtime = new Runtime({ flows: { chess }, store: sqlite(store), lease: "2s" });
  const earlier = await runtime.open(id).catch((error) => {
    if (error.code !== "CHAIN_NOT_FOUND") throw error;
  });
  const given = { ...earlier?.labels, ...values };
  const players = { white: playerOf("white", given), black: playerOf("black", given) };
  for (const player of Object.values(players)) {
    // Refuses a misspelt player before anything is stored.
    if (player.includes("/")) model(player);
    else if (player !== "search" && player !== "person") {
      throw new Error(
        `A player is "search", "person" or a model's "provider/name", not "${player}".`,
      );
    }
  }
  console.log(`White: ${players.white}. Black: ${players.black}. To go on later, pass --id ${id}`);

  const chain = runtime.chain("chess", { id, labels: players });
  chain.on("custom", ({ name, data }) => {
    const { side, move, board, complaint } = data as Record<string, string>;
    console.log(name === "move" ? `\n${side} plays ${move}\n${board}` : `${side}: ${complaint}`);
  });
  const keyboard = createInterface({ input: process.stdin });
  const lines = keyboard[Symbol.asyncIterator]();
  chain.onInput(async (_chain, _parameters, request) => {
    console.log(request.question);
    const { done, value: move } = await lines.next();
    if (!done) await chain.resume({ move }, { request: request.id });
  });

  try {
    if (earlier?.error) await chain.refresh().then(() => chain.retry());
    const { result, reason } = (await chain.executeForResult(players)) as Ending;
    const game = replay(chain.memory.get<string[]>("moves"));
    const headers = {
      Event: "Batonflow example",
      White: players.white,
      Black: players.black,
      Result: result,
    };
    for (const [name, value] of Object.entries(headers)) game.setHeader(name, value);
    writeFileSync(pgn, `${game.pgn({ maxWidth: 80 })}\n`);
    console.log(`\n${result}: ${reason}. The game is in ${pgn}`);
  } catch (error) {
    if (chain.requests.length === 0) throw error;
    console.log(`The game waits for a move. To go on, pass --id ${id}`);
  } finally {
    keyboard.close();
    await runtime.close();
  }
}

await play().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
