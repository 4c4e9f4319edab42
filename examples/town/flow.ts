import { type Duration, FlowError, loop, parallel, sequential, step } from "batonflow";
import { z } from "zod";
import {
  type Happening,
  type Memory,
  mindOf,
  PLACES,
  type Place,
  RESIDENTS,
  type Resident,
} from "./residents.js";

/** The chain's input. */
export interface Settings {
  ticks?: number;
  /** How long the town sleeps between ticks. */
  pause?: Duration;
}

/** The payload of the wake-up "news". Text alone happens in the square. */
export const news = z.preprocess(
  (given) => (typeof given === "string" ? { text: given } : given),
  z.object({ text: z.string().min(1), place: z.enum(PLACES).default("square") }),
);

function live(resident: Resident) {
  const { name, round } = resident;
  const mind = mindOf(resident);
  return step(name, { perceives: ["said", "did", "news"] }, async (_: unknown, ctx) => {
    const tick = ctx.iteration;
    const home = round[0] as Place;
    const { was = home, is: place = home } =
      ctx.memory.get<Record<string, Place>>(`${name}.place`) ?? {};

    // Every event reaches every resident, who notices only what happened where it stood.
    for (const event of ctx.perceived) {
      const happening = event.data as Happening;
      if (happening.place !== (happening.tick === tick ? place : was)) continue;
      ctx.memory.append(`${name}.memories`, { ...happening, kind: event.name });
    }
    const memories = ctx.memory.get<Memory[]>(`${name}.memories`) ?? [];
    const action = await ctx.run(mind, { tick, place, memories: memories.slice(-100) });

    ctx.emit("did", { tick, place, who: name, text: action.do });
    if (action.say) ctx.emit("said", { tick, place, who: name, text: action.say });
    ctx.memory.set(`${name}.place`, { was: place, is: action.goTo });
  });
}

/** Sleeps until the next tick, unless news wakes the town sooner. News sent early waits here. */
const night = step("night", async (_: unknown, ctx) => {
  const { ticks = 12, pause = "1s" } = (ctx.chainInput ?? {}) as Settings;
  if (ctx.iteration + 1 >= ticks) return ctx.exitLoop(`The town lived ${ticks} ticks.`);
  const payload = await ctx.waitFor("news", { timeout: pause }).catch((error) => {
    if (!(error instanceof FlowError) || error.code !== "TIMEOUT") throw error;
  });
  if (payload === undefined) return;
  const { data, error } = news.safeParse(payload);
  if (data) ctx.emit("news", { ...data, tick: ctx.iteration + 1 });
  else ctx.emit("ignored", z.prettifyError(error));
});

const day = parallel(RESIDENTS.map(live)).named("day");

export default loop(sequential(day, night).named("tick"), { maxIterations: Infinity }).named(
  "town",
);
