import type { Schema } from "./types";

interface Props {
  name: string;
  schema: Schema;
  proposed: unknown;
  onChange: (value: unknown) => void;
}

/** One argument, in the control that suits it. The service has the last word on what is valid. */
export function ArgumentField(props: Props) {
  return (
    <label className="field" title={props.schema.description}>
      <span>{props.name.replaceAll("_", " ")}</span>
      <Control {...props} />
    </label>
  );
}

function Control({ schema, proposed, onChange }: Props) {
  const options = schema.enum;
  if (options) {
    return (
      <select
        defaultValue={String(proposed)}
        onChange={({ target }) => onChange(options[target.selectedIndex])}
      >
        {options.map(String).map((option) => (
          <option key={option}>{option}</option>
        ))}
      </select>
    );
  }
  switch (typeof proposed) {
    case "boolean":
      return (
        <input
          type="checkbox"
          defaultChecked={proposed}
          onChange={({ target }) => onChange(target.checked)}
        />
      );
    case "number":
      return (
        <input
          type="number"
          step={schema.type === "integer" ? 1 : "any"}
          required
          defaultValue={proposed}
          onChange={({ target }) => onChange(target.valueAsNumber)}
        />
      );
    case "string": {
      // An <input> would hide line breaks from the person who approves them.
      const Text = proposed.includes("\n") || proposed.length > 60 ? "textarea" : "input";
      return <Text defaultValue={proposed} onChange={({ target }) => onChange(target.value)} />;
    }
    default:
      return (
        <textarea
          defaultValue={JSON.stringify(proposed, null, 2)}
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
}
