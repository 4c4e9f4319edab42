import { agent, type Context, LoopChain, step } from "batonflow";
import { model } from "batonflow/models";
import { Chess } from "chess.js";
import { z } from "zod";
import { search } from "./search.js";

type Side = "white" | "black";

/** The chain's input. Each player is "search", "person" or a model's "provider/name". */
export type Players = Partial<Record<Side, string>>;

export interface Ending {
  result: "1-0" | "0-1" | "1/2-1/2";
  reason: string;
}

/** A model that names this many illegal moves in a row loses. A person may go on trying. */
const MODEL_TRIES = 3;

export function playerOf(side: Side, players: Players | undefined): string {
  return players?.[side] ?? (process.env.BATONFLOW_MODEL || "search");
}

export function replay(moves: readonly string[] = []): Chess {
  const game = new Chess();
  for (const move of moves) game.move(move);
  return game;
}

async function propose(
  player: string,
  game: Chess,
  complaint: string,
  ctx: Context,
): Promise<string> {
  if (player === "search") return search(game);
  const side = game.turn() === "w" ? "White" : "Black";
  const legal = `Legal moves: ${game.moves().join(" ")}`;
  if (player === "person") {
    const question = `${complaint}${side} to move. ${legal}`;
    return (await ctx.ask(question, { move: z.string().describe("Such as e4, Nf3 or e2e4") })).move;
  }
  const thinker = agent("think", {
    model: model(player),
    instructions: `You play chess as ${side}. Reply with one move in algebraic notation and nothing else.`,
  });
  const position = `Position: ${game.fen()}\nMoves so far: ${game.history().join(" ")}`;
  return (await ctx.run(thinker, `${complaint}${position}\n${legal}`)).text;
}

/** Makes the move and returns its notation, or returns nothing if it is not legal. */
function tryMove(game: Chess, text: string): string | undefined {
  // Players write "**Nf3**", "12... Nf3" or "I play Nf3." as well.
  const move =
    text
      .replace(/[*`"'.]/g, " ")
      .trim()
      .split(/\s+/)
      .at(-1) ?? "";
  try {
    // chess.js reads "--" as passing the turn.
    return move.startsWith("--") ? undefined : game.move(move).san;
  } catch {
    return undefined;
  }
}

function winFor(side: Side, reason: string): Ending {
  return { result: side === "white" ? "1-0" : "0-1", reason };
}

function drawIn(game: Chess): Ending {
  const result = "1/2-1/2";
  if (game.isStalemate()) return { result, reason: "stalemate" };
  if (game.isInsufficientMaterial()) return { result, reason: "too few pieces to mate" };
  return { result, reason: game.isThreefoldRepetition() ? "repetition" : "the fifty-move rule" };
}

function turnOf(side: Side, other: Side) {
  return step(side, async (_: unknown, ctx) => {
    const player = playerOf(side, ctx.chainInput as Players | undefined);
    const game = replay(ctx.memory.get<string[]>("moves"));
    let complaint = "";
    for (let tries = 0; player === "person" || tries < MODEL_TRIES; tries++) {
      const proposal = await propose(player, game, complaint, ctx);
      const move = tryMove(game, proposal);
      if (move === undefined) {
        const why = game.inCheck() ? "your king is in check" : "no piece of yours can make it";
        complaint = `${JSON.stringify(proposal.slice(0, 80))} is not a legal move: ${why}. `;
        ctx.emit("illegal", { side, complaint });
        continue;
      }
      ctx.memory.append("moves", move);
      ctx.emit("move", { side, move, board: game.ascii() });
      if (game.isCheckmate()) return ctx.exitLoop(winFor(side, "checkmate"));
      return game.isDraw() ? ctx.exitLoop(drawIn(game)) : move;
    }
    return ctx.exitLoop(winFor(other, `${side} named ${MODEL_TRIES} illegal moves in a row`));
  });
}

// The rules of chess end every game, so the loop needs no limit of its own.
export default new LoopChain(turnOf("white", "black"), turnOf("black", "white"), {
  name: "chess",
  maxIterations: Infinity,
});
