import { StepFold } from "../core/steps.js";
import type { Codec } from "./codec.js";
import { EventLog } from "./event-log.js";
import type { RawEvent } from "./events.js";
import type { Entry, History } from "./format.js";
import { ModelInputReader, wiresOfModelInput } from "./model-inputs.js";
import type { Store } from "./store.js";
import { Values } from "./values.js";

/** Folds the first `entries` entries of a journal into its steps, with what each model call was sent. */
export async function readSteps(
  store: Store,
  chainId: string,
  codec: Codec,
  entries: number,
): Promise<StepFold> {
  const fold = new StepFold();
  const log = new EventLog(store, chainId, codec, 0);
  const isWanted = ({ type }: RawEvent): boolean => !type.startsWith("message.");
  const sent: NonNullable<History["sent"]> = [];
  const collect = (entry: Entry): void => void sent.push(...(entry[7]?.sent ?? []));
  for await (const event of log.read(entries, isWanted, collect)) fold.add(event);

  const wires = sent.flatMap(([, input]) => wiresOfModelInput(input));
  const read = await new Values(codec).reader(wires, (ids) => store.blobs(chainId, ids));
  const reader = new ModelInputReader();
  for (const [path, input] of sent) fold.setInput(path, reader.read(input, read));
  return fold;
}
