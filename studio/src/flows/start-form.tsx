import { Play } from "lucide-react";
import type { ReactNode } from "react";
import { post } from "../api/client";
import type { ChainJson, FlowJson } from "../api/types";
import { fieldOf } from "../form/field";
import { Inputs } from "../form/inputs";
import { readFields } from "../form/read";
import { link } from "../shell/route";
import { Problem } from "../ui/notices";
import { useAction } from "../ui/use-action";

const ID = fieldOf({
  name: "id",
  required: false,
  schema: { type: "string", title: "Chain id", examples: ["Random if left empty"] },
});

export function StartForm({ flow }: { flow: FlowJson }): ReactNode {
  const { name, inputSchema } = flow;
  const fields = [
    fieldOf({ name: "input", required: inputSchema !== null, schema: inputSchema ?? {} }),
    ID,
  ];
  const start = useAction(async (form: HTMLFormElement) => {
    const body = { flow: name, ...readFields(fields, new FormData(form)) };
    const { id } = await post<ChainJson>("chains", body);
    location.hash = link(["chains", id]);
  });
  return (
    <form className="form" onSubmit={(event) => start.submit(event, event.currentTarget)}>
      <Inputs fields={fields} />
      <Problem error={start.error} />
      <div className="actions">
        <button type="submit" className="button primary" disabled={start.busy}>
          <Play /> Start run
        </button>
      </div>
    </form>
  );
}
