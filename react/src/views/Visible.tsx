import { hex, UNSEEN } from "../json.js";

const EMOJI_GLUE = String.raw`(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)[\ufe0f\u200d]`;
const IN_PROSE = new RegExp(String.raw`((?![\n\t]|\r\n|${EMOJI_GLUE})${UNSEEN})`, "gu");

/** Text in which characters that draw nothing, or reorder their neighbours, show their code. */
export function Visible({ text }: { text: string }) {
  const mark = (character: string, key: number) => (
    <mark key={key}>U+{hex(character.codePointAt(0) ?? 0).toUpperCase()}</mark>
  );
  return <bdi>{text.split(IN_PROSE).map((part, at) => (at % 2 ? mark(part, at) : part))}</bdi>;
}

/** Why an answer was not taken. The service starts with the field at fault, for programs. */
export function Problem({ text }: { text?: string }) {
  if (!text) return null;
  const worded = text
    .replace(/^editedArgs: /, "Your changes were not accepted: ")
    .replace(/^answer: /, "Your answer was not accepted: ");
  return (
    <p className="hitl-problem" role="alert">
      <Visible text={worded} />
    </p>
  );
}
