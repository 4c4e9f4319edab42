import { CircleAlert, LoaderCircle, Lock, type LucideIcon, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import type { ApiError } from "../api/client";
import type { Tone } from "./status";

interface Props {
  icon: LucideIcon;
  title: ReactNode;
  children?: ReactNode;
}

/** Fills a view that has nothing to show. */
export function Empty({ icon: Icon, title, children }: Props): ReactNode {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Icon />
      </span>
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Stands in for a view whose data has not come: it is on its way, or `error` says why not. */
export function Pending({ error }: { error?: ApiError }): ReactNode {
  if (!error) {
    return (
      <div className="empty loading" role="status" aria-label="Loading">
        <LoaderCircle className="spin" />
      </div>
    );
  }
  const [icon, title] =
    error.status === 404
      ? [SearchX, "Not found"]
      : error.status === 403
        ? [Lock, "You may not see this"]
        : [CircleAlert, "This could not be loaded"];
  return (
    <Empty icon={icon} title={title}>
      <p role="alert">{error.message}</p>
    </Empty>
  );
}

export function Notice({ icon: Icon, title, tone, children }: Props & { tone: Tone }): ReactNode {
  return (
    <div className="notice" data-tone={tone} role={tone === "failed" ? "alert" : "status"}>
      <Icon />
      <div>
        <strong>{title}</strong>
        {children}
      </div>
    </div>
  );
}

/** Why what a person just tried did not work. */
export function Problem({ error }: { error: Error | undefined }): ReactNode {
  return error && <Notice icon={CircleAlert} tone="failed" title={error.message} />;
}
