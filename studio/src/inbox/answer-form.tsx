import { Check, Pencil, RotateCcw, Wrench, X } from "lucide-react";
import { type ReactNode, useId, useRef, useState } from "react";
import { ApiError, chainPath, post } from "../api/client";
import { useCaller } from "../api/queries";
import type { RequestJson } from "../api/types";
import { fieldOf } from "../form/field";
import { Inputs } from "../form/inputs";
import { readFields } from "../form/read";
import { Notice, Problem } from "../ui/notices";
import { stored, useSetting } from "../ui/setting";
import { useAction } from "../ui/use-action";
import { Value } from "../ui/value";
import { toolCallOf } from "./tool-call";

/** Signs answers on a server that does not know its users. */
const signature = stored("localStorage", "name");

interface Props {
  request: RequestJson;
  /** The question is no longer open. `accepted` is false when another answer came first. */
  onClosed(accepted: boolean): Promise<unknown>;
}

/** A form made from a question's schemas. A yes-or-no field `approved` becomes its two buttons. */
export function AnswerForm({ request, onClosed }: Props): ReactNode {
  const form = useRef<HTMLFormElement>(null);
  const [editing, setEditing] = useState(false);
  const isAnonymous = useCaller().data?.user === null;
  const call = toolCallOf(request);
  const { parameters } = request;
  const verdict = parameters.find((p) => p.name === "approved" && p.schema.type === "boolean");
  const editable = call && parameters.find(({ name }) => name === "arguments");
  const fields = parameters.filter((p) => p !== verdict && p !== editable).map((p) => fieldOf(p));
  const edits =
    editable && editing ? [fieldOf({ ...editable, required: true }, call.arguments)] : [];

  const answer = useAction(async (approved?: boolean) => {
    if (!form.current || (approved !== false && !form.current.reportValidity())) return;
    const data = new FormData(form.current);
    const variables = {
      ...(verdict && { approved }),
      ...readFields(fields, data),
      ...(approved !== false && readFields(edits, data, "edits")),
    };
    const by = (isAnonymous && signature.get().trim()) || undefined;
    try {
      await post(chainPath(request.chainId, "/resume"), { request: request.id, variables, by });
    } catch (error) {
      if (error instanceof ApiError && error.code === "STALE_ANSWER") await onClosed(false);
      throw error;
    }
    await onClosed(true);
  });

  return (
    // Enter in a field must never approve anything.
    <form
      ref={form}
      className="form"
      onSubmit={(event) => (verdict ? event.preventDefault() : answer.submit(event))}
    >
      {request.reason && (
        <Notice icon={RotateCcw} tone="asking" title="Asked again">
          <p className="text">{request.reason}</p>
        </Notice>
      )}
      {call && (
        <section className="tool-call" aria-label="Tool call">
          <header>
            <Wrench /> <code>{call.tool}</code>
            {editable && (
              <button type="button" className="text-button" onClick={() => setEditing(!editing)}>
                <Pencil /> {editing ? "Discard edits" : "Edit arguments"}
              </button>
            )}
          </header>
          {editing ? <Inputs fields={edits} parent="edits" /> : <Value value={call.arguments} />}
        </section>
      )}
      {!call && request.details !== undefined && (
        <div className="well">
          <Value value={request.details} />
        </div>
      )}
      <Inputs fields={fields} />
      <Problem error={answer.error} />
      <footer className="answer-actions">
        <fieldset className="actions" disabled={answer.busy}>
          {verdict ? (
            <>
              <button type="button" className="button primary" onClick={() => answer.run(true)}>
                <Check /> {editing ? "Approve with edits" : "Approve"}
              </button>
              <button type="button" className="button" onClick={() => answer.run(false)}>
                <X /> Reject
              </button>
            </>
          ) : (
            <button type="submit" className="button primary">
              Send answer
            </button>
          )}
        </fieldset>
        {isAnonymous && <Signature />}
      </footer>
    </form>
  );
}

function Signature(): ReactNode {
  const id = useId();
  return (
    <span className="signature">
      <label htmlFor={id}>as</label>
      <input
        id={id}
        aria-label="Answer as"
        placeholder="Your name"
        autoComplete="name"
        maxLength={100}
        value={useSetting(signature)}
        onChange={(event) => signature.set(event.target.value)}
      />
    </span>
  );
}
