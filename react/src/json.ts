// What a person approves must be what they were shown, to the last digit and character.
import { isLosslessNumber, isSafeNumber, LosslessNumber, parse, stringify } from "lossless-json";

const isUnsafe = (value: unknown) =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;

function readNumber(digits: string) {
  const number = Number(digits);
  return isSafeNumber(digits) && !isUnsafe(number) ? number : new LosslessNumber(digits);
}

/** Like `JSON.parse`, but a number that JavaScript would round keeps its digits. */
export const readJson = (text: string): unknown => parse(text, null, readNumber);

export const writeJson = (value: unknown, indent?: number) =>
  stringify(value, undefined, indent) ?? "null";

export const same = (one: unknown, other: unknown) => writeJson(one) === writeJson(other);

export const isNumber = (value: unknown) => typeof value === "number" || isLosslessNumber(value);

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  value instanceof Object && !Array.isArray(value) && !isLosslessNumber(value);

const holds = (value: unknown, test: (value: unknown) => boolean): boolean =>
  test(value) || (value instanceof Object && Object.values(value).some((it) => holds(it, test)));

/** Whether it came through a parser other than `readJson`, and may have lost digits there. */
export const hasRounded = (value: unknown) => holds(value, isUnsafe);

/** Whether only `writeJson` can write it. */
export const hasLongNumber = (value: unknown) => holds(value, isLosslessNumber);

export const UNSEEN = String.raw`[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]`;
// In a value, even a no-break space makes it another value.
const HIDDEN = new RegExp(String.raw`(?![\n\t ])(?:${UNSEEN}|\p{Zs})`, "gu");

export const hex = (code: number) => code.toString(16).padStart(4, "0");

export const hasHidden = (text: string) => text.search(HIDDEN) >= 0;

/** For form controls, which cannot hold a mark: JSON's \u escapes. */
export const escapeHidden = (text: string) =>
  text.replace(HIDDEN, (hidden) =>
    hidden.replace(/./gs, (unit) => `\\u${hex(unit.charCodeAt(0))}`),
  );

const unlessRounded = (_: string, value: unknown) => (isUnsafe(value) ? "too long to show" : value);

/** JSON with no hidden character and no rounded number. */
export const showJson = (value: unknown) =>
  escapeHidden(stringify(value, unlessRounded, 2) ?? "null");

export const showValue = (value: unknown) => (typeof value === "string" ? value : showJson(value));
