import type { Chess, Square } from "chess.js";

const WORTH = { p: 1, n: 3, b: 3, r: 5, q: 9, k: 0 };
const MATE = 1000;

/** The material that a move wins at once, read from its notation. */
function gain(game: Chess, move: string): number {
  if (move.endsWith("#")) return MATE;
  const target = /x([a-h][1-8])/.exec(move)?.[1] as Square | undefined;
  const taken = target ? WORTH[game.get(target)?.type ?? "p"] : 0;
  return taken + (move.includes("=Q") ? WORTH.q - WORTH.p : 0);
}

function score(game: Chess, move: string): number {
  const won = gain(game, move);
  game.move(move);
  const replies = game.moves();
  const lost = Math.max(0, ...replies.map((reply) => gain(game, reply)));
  const draws = game.isThreefoldRepetition() || (replies.length === 0 && won < MATE);
  game.undo();
  // Between equal moves, it pushes pawns and leaves the other side few replies.
  const style = (/^[a-h]/.test(move) ? 0.1 : 0) - replies.length / 50;
  return won - lost + style - (draws ? 4 : 0);
}

/** Looks at each move and the best answer to it. It is not strong, but it finishes a game. */
export function search(game: Chess): string {
  const scored = game.moves().map((move) => ({ move, score: score(game, move) }));
  return scored.reduce((best, each) => (each.score > best.score ? each : best)).move;
}
