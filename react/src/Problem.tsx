import { Visible } from "./exact";

/** Why an answer was not taken. The service starts with the field at fault, which is for programs. */
export function Problem({ text }: { text?: string }) {
  if (!text) return null;
  const worded = text.replace(/^editedArgs: /, "Your changes were not accepted: ");
  return (
    <p className="problem" role="alert">
      <Visible text={worded} />
    </p>
  );
}
