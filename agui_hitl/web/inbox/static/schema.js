// As much of JSON Schema as choosing a control takes. The service does the validating.

import { same, typeOf } from "./json.js";

/** Puts definitions in place of `$ref`, lazily, since a schema may refer to itself. */
export function withDefinitions(schema, root = schema) {
  const { $ref, ...rest } = schema;
  const node = { ...root.$defs?.[$ref?.split("/").pop()], ...rest };
  const child = (each) => withDefinitions(each, root);
  return {
    description: rest.description,
    type: node.type,
    default: node.default,
    choices: "const" in node ? [node.const] : node.enum,
    required: node.required ?? [],
    items: () => node.items && !node.prefixItems && child(node.items),
    variants: () => (node.anyOf ?? node.oneOf)?.map(child),
    properties: () =>
      node.properties &&
      new Map(Object.entries(node.properties).map(([key, each]) => [key, child(each)])),
  };
}

export const ANYTHING = withDefinitions({});

export function fits(schema, value) {
  if (schema.choices) return schema.choices.some((choice) => same(choice, value));
  if (schema.type === "integer") return /^-?\d+$/.test(JSON.stringify(value));
  return schema.type === typeOf(value);
}

/** Where a new list item, or a value that was null, starts from. */
export function blank(schema) {
  if (schema.default != null) return schema.default;
  if (schema.choices) return schema.choices[0];
  const variants = schema.variants();
  if (variants?.some(({ type }) => type === "null")) return null;
  if (variants) {
    // An object may hold the same union again, without end.
    const simple = variants.find(({ type }) => type !== "object");
    return simple ? blank(simple) : {};
  }
  switch (schema.type) {
    case "string":
      return "";
    case "integer":
    case "number":
      return JSON.rawJSON("0");
    case "boolean":
      return false;
    case "array":
      return [];
    case "object": {
      const start = (key, each) => (schema.required.includes(key) ? blank(each) : each.default);
      const entries = [...(schema.properties() ?? [])].map(([key, each]) => [
        key,
        start(key, each),
      ]);
      return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    }
    default:
      return null;
  }
}
