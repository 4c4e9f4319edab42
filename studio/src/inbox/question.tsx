import { Ban, CircleCheck, Hourglass, Users } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useRequestState } from "../api/queries";
import type { RequestJson, RequestStateJson } from "../api/types";
import { Notice } from "../ui/notices";
import { Time, useNow } from "../ui/time";
import { Value } from "../ui/value";
import { AnswerForm } from "./answer-form";

const SOON = 3_600_000;

export function Deadline({ at }: { at: number | null }): ReactNode {
  const left = (at ?? Infinity) - useNow();
  if (at === null) return null;
  return (
    <span className="deadline" data-soon={left < SOON}>
      <Hourglass /> {left > 0 ? "Expires" : "Expired"} <Time at={at} />
    </span>
  );
}

interface Props {
  request: RequestJson;
  onAnswered(): void;
  /** Shown once the question is closed. */
  children?: ReactNode;
}

/** The form for a question while it is open, and afterwards what became of it. */
export function Question({ request, onAnswered, children }: Props): ReactNode {
  const { data, mutate } = useRequestState(request.chainId, request.id);
  const [own, setOwn] = useState<"accepted" | "late">();
  const [wasOpen, setWasOpen] = useState(false);
  if (data?.state === "open" && !wasOpen) setWasOpen(true);

  if (!data || data.state === "open") {
    const onClosed = async (accepted: boolean): Promise<void> => {
      setOwn(accepted ? "accepted" : "late");
      onAnswered();
      await mutate();
    };
    if (own === "accepted") return <Notice icon={CircleCheck} tone="done" title="Answer sent" />;
    return <AnswerForm request={request} onClosed={onClosed} />;
  }
  const byAnother = own === "late" || (wasOpen && !own);
  return (
    <div className="form">
      <Outcome {...data} byAnother={byAnother}>
        {own === "late" && <p>Your answer was not applied.</p>}
      </Outcome>
      {children}
    </div>
  );
}

type OutcomeProps = Pick<RequestStateJson, "state" | "by" | "variables"> & {
  byAnother?: boolean;
  children?: ReactNode;
};

export function Outcome({ state, by, variables, byAnother, children }: OutcomeProps): ReactNode {
  if (state !== "answered") {
    const [icon, title] =
      state === "expired"
        ? [Hourglass, "This question expired before anyone answered"]
        : [Ban, "This question was withdrawn"];
    return (
      <Notice icon={icon} tone="stopped" title={title}>
        {children}
      </Notice>
    );
  }
  const { approved, ...rest } = variables ?? {};
  const isVerdict = typeof approved === "boolean";
  const verb = isVerdict ? (approved ? "Approved" : "Rejected") : "Answered";
  const summary = by ? `${verb} by ${by}` : verb;
  const shown = isVerdict ? rest : (variables ?? {});
  return (
    <Notice
      icon={byAnother ? Users : approved === false ? Ban : CircleCheck}
      tone={byAnother ? "waiting" : approved === false ? "stopped" : "done"}
      title={byAnother ? "Someone else has just answered this" : summary}
    >
      {byAnother && <p>{summary}.</p>}
      {children}
      {Object.keys(shown).length > 0 && <Value value={shown} />}
    </Notice>
  );
}
