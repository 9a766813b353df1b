import { useState } from "react";

import { asJson, escapeHidden, hasHidden, hasRounded } from "./exact";
import type { Schema } from "./types";

interface Props {
  name: string;
  schema: Schema;
  /** What the control starts with. */
  value: unknown;
  onChange: (value: unknown) => void;
}

/** One argument, in the control that suits it. The service has the last word on what is valid. */
export function ArgumentField(props: Props) {
  return (
    <label className="field" title={props.schema.description}>
      <span>{escapeHidden(props.name.replaceAll("_", " "))}</span>
      <Control {...props} />
    </label>
  );
}

function Control({ schema, value, onChange }: Props) {
  // Fixed at first, so that typing never swaps one control for another.
  const [initial] = useState(value);
  const options = schema.enum;
  if (hasRounded(initial)) return <textarea readOnly value={asJson(initial)} />;
  if (options) {
    return (
      <select
        defaultValue={String(initial)}
        onChange={({ target }) => onChange(options[target.selectedIndex])}
      >
        {options.map(String).map((option) => (
          <option key={option} value={option}>
            {escapeHidden(option)}
          </option>
        ))}
      </select>
    );
  }
  if (typeof initial === "boolean") {
    return (
      <input
        type="checkbox"
        defaultChecked={initial}
        onChange={({ target }) => onChange(target.checked)}
      />
    );
  }
  if (typeof initial === "number") {
    return (
      <input
        type="number"
        step={schema.type === "integer" ? 1 : "any"}
        required
        defaultValue={initial}
        onChange={({ target }) => onChange(target.valueAsNumber)}
      />
    );
  }
  if (typeof initial === "string" && !hasHidden(initial)) {
    // An <input> would hide line breaks from the person who approves them.
    const Text = initial.includes("\n") || initial.length > 60 ? "textarea" : "input";
    return <Text defaultValue={initial} onChange={({ target }) => onChange(target.value)} />;
  }
  return (
    <textarea
      defaultValue={asJson(initial)}
      onChange={({ target }) => {
        try {
          onChange(JSON.parse(target.value));
          target.setCustomValidity("");
        } catch {
          target.setCustomValidity("This must be valid JSON.");
        }
      }}
    />
  );
}
