// Marks the fields that hold a mistake, and says beside each what is wrong with it.

import { h, newId } from "./dom.js";
import { literal, prose } from "./text.js";

/** Focuses the first of the InputErrors. Gives a function that takes the marks away. */
export function markMistakes(mistakes) {
  const marks = new AbortController();
  for (const mistake of mistakes) mark(mistake, marks.signal);
  mistakes[0].element.focus({ preventScroll: true });
  mistakes[0].element.scrollIntoView({ block: "center" });
  return () => marks.abort();
}

function mark({ element, message, pattern }, signal) {
  const text = h("small", { id: newId() }, prose(message));
  const rule = pattern && h("details", h("summary", "The exact rule"), h("code", literal(pattern)));
  const note = h("div.mistake", text, rule);
  const legend = element.querySelector(":scope > legend");
  (legend ?? element.closest(".choices, .check") ?? element).after(note);

  const describedBy = () => element.getAttribute("aria-describedby")?.split(" ") ?? [];
  const describe = (ids) => element.setAttribute("aria-describedby", ids.join(" "));
  describe([text.id, ...describedBy()]);
  element.ariaInvalid = "true";
  function unmark() {
    note.remove();
    describe(describedBy().filter((id) => id !== text.id));
    element.ariaInvalid = null;
  }
  signal.addEventListener("abort", unmark);
  (element.closest(".choices") ?? element).addEventListener("input", unmark, { signal });
}
