import { CheckCheck, MousePointerClick } from "lucide-react";
import type { ReactNode } from "react";
import { useListing } from "../api/queries";
import type { InboxItemJson } from "../api/types";
import { FlowFilter } from "../flows/flow-filter";
import { link, replace, useOpenByDefault } from "../shell/route";
import { MoreButton } from "../ui/buttons";
import { Empty, Pending } from "../ui/notices";
import { Time } from "../ui/time";
import { Deadline } from "./question";
import { RequestView } from "./request-view";
import { headlineOf } from "./tool-call";

interface Props {
  chainId?: string;
  requestId?: string;
  flow?: string;
}

/** The address names the open question, so that another never slides under a pointer in its place. */
export function InboxPage({ chainId, requestId, flow = "" }: Props): ReactNode {
  const { items, hasMore, error, loadMore, refresh } = useListing<InboxItemJson>("requests", {
    flow,
  });
  const linkTo = (item: InboxItemJson): string => link(["inbox", item.chainId, item.id], { flow });
  const next = items?.find((item) => item.id !== requestId && (!flow || item.flow === flow));
  const isOpen = chainId !== undefined && requestId !== undefined;
  useOpenByDefault(next && !isOpen ? linkTo(next) : undefined);

  if (!items && !isOpen) return <Pending error={error} />;
  if (items?.length === 0 && !isOpen && !flow) {
    return (
      <Empty icon={CheckCheck} title="Nothing is waiting for you">
        <title>Inbox · Batonflow</title>
        <p>When a flow needs an approval or an answer, its question appears here.</p>
        <a className="button" href={link(["flows"])}>
          Start a run
        </a>
      </Empty>
    );
  }
  return (
    <div className="split" data-open={isOpen}>
      <title>Inbox · Batonflow</title>
      <section className="split-list" aria-label="Open questions">
        <header>
          <h1>Inbox</h1>
          <FlowFilter flow={flow} onChange={(flow) => replace(link(["inbox"], { flow }))} />
        </header>
        <ul>
          {items?.map((item) => (
            <li key={item.id}>
              <a className="item" data-row href={linkTo(item)} aria-current={item.id === requestId}>
                <span className="item-line">
                  <span className="clip">
                    {item.flow} · {item.chainId}
                  </span>
                  <Time at={item.createdAt} />
                </span>
                <strong>{headlineOf(item).slice(0, 300)}</strong>
                <Deadline at={item.deadline} />
              </a>
            </li>
          ))}
        </ul>
        {items?.length === 0 && <p className="list-note">No open questions.</p>}
        {hasMore && <MoreButton onClick={loadMore}>Show more</MoreButton>}
      </section>
      <div className="split-detail">
        {isOpen ? (
          <RequestView
            key={`${chainId} ${requestId}`}
            chainId={chainId}
            requestId={requestId}
            back={link(["inbox"], { flow })}
            next={next && linkTo(next)}
            onAnswered={refresh}
          />
        ) : (
          <Empty icon={MousePointerClick} title="No question is selected" />
        )}
      </div>
    </div>
  );
}
