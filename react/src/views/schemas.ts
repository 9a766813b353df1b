import type { Schema } from "../types.js";

/** A property's schema, with its reference followed and without its `null` alternative. */
export function fieldSchema(root: Schema, name: string): Schema {
  const own = plain(root, root.properties?.[name] ?? {});
  return own.items ? { ...own, items: plain(root, own.items) } : own;
}

function plain(root: Schema, schema: Schema): Schema {
  const [only, ...others] = schema.anyOf?.filter(({ type }) => type !== "null") ?? [];
  const chosen = only && others.length === 0 ? { ...only, ...schema } : schema;
  const named = root.$defs?.[chosen.$ref?.replace("#/$defs/", "") ?? ""];
  // A definition's title names its type, and not the field.
  return { ...named, title: undefined, ...chosen };
}

export const typesOf = ({ type = [], anyOf = [] }: Schema) =>
  [type, ...anyOf.map((each) => each.type ?? [])].flat().filter((each) => each !== "null");
