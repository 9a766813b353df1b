import { type ChangeEvent, type KeyboardEvent, useId, useState } from "react";

import {
  escapeHidden,
  hasHidden,
  hasRounded,
  isNumber,
  readJson,
  same,
  showJson,
  showValue,
} from "../json.js";
import type { Schema } from "../types.js";
import { typesOf } from "./schemas.js";

interface Props {
  name: string;
  schema: Schema;
  /** It is missing in a form that starts empty. */
  value: unknown;
  /** Only in such a form can a field be required, or be left out. */
  need?: "required" | "optional";
  onChange: (value: unknown) => void;
}

type TextChange = ChangeEvent<HTMLInputElement | HTMLTextAreaElement>;

const INPUT_TYPES: Record<string, string> = { date: "date", time: "time", email: "email" };

// No part of a value may be cut off. A column holds this many characters on a phone, as does a row.
const COLUMN_CHARS = 12;
const ROW_CHARS = 20;

/** For a browser that cannot size a text area by its content. */
const rowsOf = (text: string) =>
  text.split("\n").reduce((rows, line) => rows + (Math.ceil(line.length / ROW_CHARS) || 1), 0);

const keepOneLine = (event: KeyboardEvent) => event.key === "Enter" && event.preventDefault();

const nameOf = (option: unknown) =>
  typeof option === "string" ? escapeHidden(option) : showJson(option);

/** One value, in the control that suits it. The service has the last word on what is valid. */
export function Field(props: Props) {
  const { name, schema, need } = props;
  const id = useId();
  const [isWide] = useState(() => showValue(props.value).length > COLUMN_CHARS);
  // An argument goes by its own name, which is what the tool and the audit trail use.
  const words = escapeHidden((need && schema.title) || name.replaceAll("_", " "));
  const label = need === "optional" ? `${words} (optional)` : words;
  if (need && schema.items?.enum) return <Several {...props} label={label} />;
  return (
    <div className="hitl-field" data-wide={isWide} title={need ? undefined : schema.description}>
      <label htmlFor={id}>{label}</label>
      <Control {...props} id={id} />
      {need && schema.description && <small>{schema.description}</small>}
    </div>
  );
}

function Control({ id, schema, value, need, onChange }: Props & { id: string }) {
  // Fixed at first, so that typing never swaps one control for another.
  const [initial] = useState(value);
  const types = typesOf(schema);
  const kind = kindOf(need ? undefined : initial, types);
  const common = { id, required: need === "required" };
  const isBlank = (text: string) => need !== undefined && text === "";

  /** Takes the text as JSON. While it is not what `fits` asks for, the form cannot be sent. */
  const parsing = (hint: string, fits: (value: unknown) => boolean) => (event: TextChange) => {
    const { target } = event;
    const parsed = attempt(target.value);
    const isValid = isBlank(target.value) || (parsed !== undefined && fits(parsed));
    target.setCustomValidity(isValid ? "" : hint);
    if (isValid) onChange(parsed);
  };

  if (hasRounded(initial)) return <textarea id={id} readOnly value={showJson(initial)} />;
  if (schema.enum) {
    // A value that is not among the choices must not look like the first of them.
    const isListed = schema.enum.some((option) => same(option, initial));
    const options = isListed && initial !== undefined ? schema.enum : [initial, ...schema.enum];
    const chosen = options.findIndex((option) => same(option, value));
    const text = (option: unknown) => (option === undefined ? "" : nameOf(option));
    return (
      <select
        {...common}
        defaultValue={text(options[chosen])}
        onChange={({ target }) => onChange(options[target.selectedIndex])}
      >
        {options.map((option, position) => (
          <option key={position} value={text(option)}>
            {text(option)}
          </option>
        ))}
      </select>
    );
  }
  if (kind === "boolean") {
    const toggle = ({ target }: ChangeEvent<HTMLInputElement>) => onChange(target.checked);
    return <input id={id} type="checkbox" defaultChecked={initial === true} onChange={toggle} />;
  }
  if (kind === "number") {
    // Not type="number", which rounds, and which the mouse wheel changes.
    return (
      <input
        {...common}
        inputMode="decimal"
        defaultValue={initial === undefined ? "" : showJson(initial)}
        onChange={parsing("Write a number, such as 12 or 0.5.", isNumber)}
      />
    );
  }
  const text = initial ?? "";
  if (kind === "string" && typeof text === "string" && !hasHidden(text)) {
    const type = ({ target }: TextChange) =>
      onChange(isBlank(target.value) ? undefined : target.value);
    // An <input> would hide line breaks, and the end of a long line, from the person who approves.
    if (text.includes("\n") || text.length > ROW_CHARS) {
      const onKeyDown = /\s/.test(text) ? undefined : keepOneLine;
      const rows = rowsOf(text);
      return <textarea {...common} {...{ rows, onKeyDown }} defaultValue={text} onChange={type} />;
    }
    return (
      <input
        {...common}
        // A date control would show a value that it cannot read as empty.
        type={need && INPUT_TYPES[schema.format ?? ""]}
        inputMode={types.includes("number") ? "decimal" : undefined}
        defaultValue={text}
        onChange={type}
      />
    );
  }
  return (
    <textarea
      {...common}
      placeholder="JSON"
      rows={rowsOf(showJson(initial))}
      defaultValue={initial === undefined ? "" : showJson(initial)}
      onChange={parsing("This must be valid JSON.", () => true)}
    />
  );
}

/** A list of choices, of which any may be ticked. */
function Several({ label, schema, value, onChange }: Props & { label: string }) {
  const options = schema.items?.enum ?? [];
  const isOn = (option: unknown) => Array.isArray(value) && value.some((it) => same(it, option));
  const toggle = (option: unknown) =>
    onChange(options.filter((each) => isOn(each) !== (each === option)));
  return (
    <fieldset className="hitl-list">
      <legend>{label}</legend>
      {options.map((option, position) => (
        <label key={position} className="hitl-check">
          <input type="checkbox" checked={isOn(option)} onChange={() => toggle(option)} />
          {nameOf(option)}
        </label>
      ))}
    </fieldset>
  );
}

function kindOf(value: unknown, types: string[]) {
  if (value !== undefined) return isNumber(value) ? "number" : typeof value;
  // A Decimal may be a number or a string, and as a string it keeps its zeros.
  if (types.includes("string")) return "string";
  return types[0] === "integer" ? "number" : types[0];
}

function attempt(json: string) {
  try {
    return readJson(json);
  } catch {
    return undefined;
  }
}
