import { branch, loop, parallel, sequential, step } from "batonflow";
import { z } from "zod";
import { draft, review, send } from "./reply.js";
import { route } from "./staff.js";
import {
  approve,
  checkLedger,
  checkPolicy,
  findArticle,
  findOrder,
  handOver,
  pay,
  track,
} from "./steps.js";

const receive = step("receive", { input: z.string() }, (message) => message.trim());

const checks = parallel({ policy: checkPolicy, ledger: checkLedger }).named("checks");

const triage = branch(
  route,
  {
    help: findArticle,
    order: sequential(findOrder, track),
    refund: sequential(findOrder, checks, approve, pay),
    general: handOver,
  },
  { fallback: handOver },
).named("triage");

const reply = loop(sequential(draft, review), {
  until: ({ objection }) => objection === undefined,
  maxIterations: 3,
  onLimit: "return",
}).named("reply");

/** Takes a customer's message, and gives `{ route, reply, by }`. */
export default sequential(receive, triage, reply, send).named("desk");
