import { type ReactNode, useId } from "react";
import type { Json } from "../api/types";
import type { Field } from "./field";
import { inputName, takesText } from "./read";

/** More options than this go in a menu. */
const MOST_BUTTONS = 5;

/** The inputs for some fields. The form element holds what is typed; `readFields` reads it. */
export function Inputs({ fields, parent = "" }: { fields: Field[]; parent?: string }): ReactNode {
  return fields.map((field, index) => (
    <Labelled key={field.name} field={field} name={inputName(parent, index)} />
  ));
}

function hintOf(field: Field): string {
  const how =
    field.kind === "json"
      ? takesText(field.schema)
        ? "Text or JSON."
        : `A JSON ${field.schema.type}.`
      : field.kind === "lines" && "One on each line.";
  return [field.description, how].filter(Boolean).join(" · ");
}

function optionTitle(option: Json): string {
  if (typeof option === "boolean") return option ? "Yes" : "No";
  return typeof option === "string" && option ? option : JSON.stringify(option);
}

interface Props {
  field: Field;
  name: string;
}

function Labelled({ field, name }: Props): ReactNode {
  const id = useId();
  const title = (
    <>
      {field.title} {!field.required && <span className="optional">optional</span>}
    </>
  );
  const hint = hintOf(field) && <small id={`${id}-hint`}>{hintOf(field)}</small>;
  const isFew = field.kind === "choice" && field.options.length <= MOST_BUTTONS && field.required;
  if (field.kind === "group" || field.kind === "choices" || isFew) {
    return (
      <fieldset className="field">
        <legend>{title}</legend>
        {hint}
        {field.kind === "group" ? (
          <div className="form nested">
            <Inputs fields={field.fields} parent={name} />
          </div>
        ) : (
          <Options field={field} name={name} options={field.options} />
        )}
      </fieldset>
    );
  }
  return (
    <div className="field">
      <label htmlFor={id}>{title}</label>
      <Input field={field} name={name} id={id} />
      {hint}
    </div>
  );
}

function Options({ field, name, options }: Props & { options: Json[] }): ReactNode {
  const chosen = [field.initial].flat();
  return (
    <div className="options">
      {options.map((option, index) => (
        <label key={JSON.stringify(option)}>
          <input
            type={field.kind === "choices" ? "checkbox" : "radio"}
            name={name}
            value={index}
            defaultChecked={chosen.includes(option)}
          />
          {optionTitle(option)}
        </label>
      ))}
    </div>
  );
}

function Input({ field, name, id }: Props & { id: string }): ReactNode {
  const { initial, schema } = field;
  const [example] = Array.isArray(schema.examples) ? schema.examples : [];
  const textOf = (value: Json | undefined): string => {
    if (field.kind === "json") return JSON.stringify(value, null, 2) ?? "";
    return Array.isArray(value) ? value.join("\n") : String(value ?? "");
  };
  const common = { id, name, "aria-describedby": `${id}-hint` };
  const typed = { ...common, defaultValue: textOf(initial), placeholder: textOf(example) };

  switch (field.kind) {
    case "choice": {
      const index = initial === undefined ? -1 : field.options.indexOf(initial);
      return (
        <select {...common} defaultValue={index < 0 ? "" : index}>
          <option value="">Choose…</option>
          {field.options.map((option, at) => (
            <option key={JSON.stringify(option)} value={at}>
              {optionTitle(option)}
            </option>
          ))}
        </select>
      );
    }
    case "number":
      return (
        <input
          {...typed}
          type="number"
          step={schema.type === "integer" ? 1 : "any"}
          min={schema.minimum as number | undefined}
          max={schema.maximum as number | undefined}
        />
      );
    case "date":
      return <input {...typed} type="date" />;
    case "date-time":
      return <input {...typed} type="datetime-local" />;
    default:
      return <textarea {...typed} className={field.kind} spellCheck={field.kind === "text"} />;
  }
}
