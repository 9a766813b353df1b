// JSON whose numbers keep their digits. A JavaScript number would round 9007199254740993.

export const keepsDigits = "rawJSON" in JSON;

export function parse(text) {
  return JSON.parse(text, (key, value, { source }) =>
    typeof value === "number" ? JSON.rawJSON(source) : value,
  );
}

/** The JSON type of a value that `parse` gave. */
export function typeOf(value) {
  if (value === null) return "null";
  if (JSON.isRawJSON(value)) return "number";
  return Array.isArray(value) ? "array" : typeof value;
}

/** For the service's own counts, which are small. */
export const numberOf = (value) => Number(value.rawJSON);

/** Whether a float gives back every digit of a number as it is written. */
export function fitsFloat(text) {
  const digitsOf = (number) => number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
  const [digits, float] = [digitsOf(text), Number(text)];
  if (!Number.isFinite(float) || digits.length > 100) return false;
  return [`${float}`, float.toPrecision(digits.length || 1)].map(digitsOf).includes(digits);
}

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** Unlike `object[key]`, it finds nothing under a name such as "constructor". */
export const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);

export const keysOf = (...objects) => [...new Set(objects.flatMap(Object.keys))];
