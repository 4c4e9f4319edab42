import { agent, type Flow, step } from "batonflow";
import { model } from "batonflow/models";
import { z } from "zod";

export const PLACES = ["square", "bakery", "harbour", "library"] as const;
export type Place = (typeof PLACES)[number];

export interface Resident {
  name: string;
  /** Where its rules take it, tick after tick. It starts at the first. */
  round: readonly Place[];
  work: string;
}

export const RESIDENTS: readonly Resident[] = [
  { name: "baker", round: ["bakery", "bakery", "square"], work: "counts loaves" },
  { name: "fisher", round: ["harbour", "harbour", "bakery", "square"], work: "mends a net" },
  { name: "librarian", round: ["library", "library", "library", "bakery"], work: "reads" },
  { name: "courier", round: ["square", "bakery", "library", "harbour"], work: "sorts letters" },
  { name: "mayor", round: ["square", "square", "library"], work: "shakes hands" },
];

/** Something that happened at a place, as those who were there remember it. */
export interface Happening {
  tick: number;
  place: Place;
  /** Absent on news that a person dropped in. */
  who?: string;
  text: string;
}

export type Memory = Happening & { kind: string };

export interface Situation {
  tick: number;
  place: Place;
  memories: Memory[];
}

const action = z.object({
  say: z.string().describe("What you say to those nearby. Empty to stay silent."),
  do: z.string().describe('What you do, such as "mends a net"'),
  goTo: z.enum(PLACES).describe("Where you will be next"),
});

type Mind = Flow<Situation, z.infer<typeof action>>;

/** Keeps to its round, and passes on the newest thing that it has heard. */
function rules({ round, work }: Resident): Mind {
  return step("rules", ({ tick, memories }: Situation) => {
    const heard = memories.filter(({ kind }) => kind !== "did").map(({ text }) => text);
    const say = [...new Set(heard)].at(-1) ?? "";
    return { say, do: work, goTo: round[(tick + 1) % round.length] as Place };
  });
}

function thinker({ name, round, work }: Resident, modelName: string): Mind {
  return agent("think", {
    model: model(modelName),
    instructions:
      `You are the ${name} of a small town, who often ${work} at the ${round[0]}. Only those in ` +
      "the same place hear you. Pass on news, and keep to one short sentence.",
    prompt: ({ tick, place, memories }: Situation) => {
      const lines = memories.slice(-30).map((each) => `- ${describe(each)}`);
      return `It is tick ${tick}. You are at the ${place}. You remember:\n${lines.join("\n")}`;
    },
    output: action,
  });
}

export function mindOf(resident: Resident): Mind {
  const modelName = process.env.BATONFLOW_MODEL;
  return modelName ? thinker(resident, modelName) : rules(resident);
}

export function describe({ kind, tick, place, who, text }: Memory): string {
  const what = { said: `the ${who} says: ${text}`, did: `the ${who} ${text}` }[kind];
  return `tick ${tick}, ${place}: ${what ?? `NEWS: ${text}`}`;
}
