// What a person approves must be what they were shown, to the last digit and character.

const UNSEEN = String.raw`[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]`;
const EMOJI_GLUE = String.raw`(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)[\ufe0f\u200d]`;
const IN_PROSE = new RegExp(String.raw`((?![\n\t]|\r\n|${EMOJI_GLUE})${UNSEEN})`, "gu");
// In a value, even a no-break space makes it another value.
const IN_VALUES = new RegExp(String.raw`(?![\n\t ])(?:${UNSEEN}|\p{Zs})`, "gu");

const hex = (code: number) => code.toString(16).padStart(4, "0");

/** Text in which characters that draw nothing, or reorder their neighbours, show their code. */
export function Visible({ text }: { text: string }) {
  const mark = (character: string, key: number) => (
    <mark key={key}>U+{hex(character.codePointAt(0)!).toUpperCase()}</mark>
  );
  return <bdi>{text.split(IN_PROSE).map((part, at) => (at % 2 ? mark(part, at) : part))}</bdi>;
}

export const hasHidden = (text: string) => text.search(IN_VALUES) >= 0;

/** For form controls, which cannot hold a mark: JSON's \u escapes. */
export const escapeHidden = (text: string) =>
  text.replace(IN_VALUES, (hidden) =>
    hidden.replace(/./gs, (unit) => `\\u${hex(unit.charCodeAt(0))}`),
  );

/** From 2^53 up JavaScript rounds, and CopilotKit has parsed the arguments before a card gets them. */
const isRounded = (value: unknown) =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;

export const hasRounded = (value: unknown): boolean =>
  isRounded(value) || (value instanceof Object && Object.values(value).some(hasRounded));

/** JSON with no hidden character and no rounded number. */
export const asJson = (value: unknown) =>
  escapeHidden(
    JSON.stringify(value ?? null, (_, each) => (isRounded(each) ? "too long to show" : each), 2),
  );
