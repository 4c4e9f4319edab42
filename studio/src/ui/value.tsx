import { type ReactNode, useState } from "react";
import type { Json, JsonObject } from "../api/types";
import { CopyButton, MoreButton } from "./buttons";
import { count } from "./format";

const CHARACTERS = 2000;
const ENTRIES = 20;

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

const MESSAGE_KEYS = ["id", "role", "text", "parts", "path", "replaces", "finishReason"];

/** The text of a `Message` that holds nothing else. */
function messageText(value: Json | undefined): string | undefined {
  if (!isObject(value) || typeof value.text !== "string" || !Array.isArray(value.parts)) return;
  const isPlain = value.parts.every((part) => isObject(part) && part.type === "text");
  const isMessage = Object.keys(value).every((key) => MESSAGE_KEYS.includes(key));
  return isPlain && isMessage ? value.text : undefined;
}

/** Text from a user or a model. It is never read as markup. */
export function Text({ text, limit = CHARACTERS }: { text: string; limit?: number }): ReactNode {
  const [shown, setShown] = useState(limit);
  return (
    <span className="text">
      {text.slice(0, shown)}
      {text.length > shown && (
        <MoreButton onClick={() => setShown(shown * 10)}>
          … {count(text.length - shown, "more character")}
        </MoreButton>
      )}
    </span>
  );
}

/** Any JSON, as a tree. What is large or deep is drawn only when asked for. */
export function Value({
  value,
  depth = 0,
}: {
  value: Json | undefined;
  depth?: number;
}): ReactNode {
  if (value === undefined) return <span className="muted">nothing</span>;
  const text = typeof value === "string" ? value : messageText(value);
  if (text) return <Text text={text} />;
  const entries = typeof value === "object" && value !== null ? Object.entries(value) : [];
  if (entries.length === 0) return <code className="literal">{JSON.stringify(value)}</code>;
  return <Entries entries={entries} noun={Array.isArray(value) ? "item" : "field"} depth={depth} />;
}

function Entries(props: { entries: [string, Json][]; noun: string; depth: number }): ReactNode {
  const { entries, noun, depth } = props;
  const [shown, setShown] = useState(depth < 3 ? ENTRIES : 0);
  const hidden = entries.length - shown;
  return (
    <>
      {shown > 0 && (
        <dl className="entries">
          {entries.slice(0, shown).map(([key, value]) => (
            <div key={key}>
              <dt>{key}</dt>
              <dd>
                <Value value={value} depth={depth + 1} />
              </dd>
            </div>
          ))}
        </dl>
      )}
      {hidden > 0 && (
        <MoreButton onClick={() => setShown(shown * 2 + ENTRIES)}>
          Show {count(hidden, shown > 0 ? `more ${noun}` : noun)}
        </MoreButton>
      )}
    </>
  );
}

export function ValueSection(props: { title: string; value: Json | undefined }): ReactNode {
  const { title, value } = props;
  return (
    <section className="section" aria-label={title}>
      <header>
        <h3>{title}</h3>
        {value !== undefined && <CopyButton value={value} label="Copy" />}
      </header>
      <div className="well">
        <Value value={value} />
      </div>
    </section>
  );
}
