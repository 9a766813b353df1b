// The service's reasons for refusing an edit or an answer, in plain words and traced to their fields.

import { InputError } from "./controls.js";

const PREFIX = /^(?:editedArgs|answer): /;
const MISSING = /^(['"])(.*)\1 is a required property$/s;
const WRONG_FORM = "this is not in the form that the tool expects";

/** Pydantic's wording, and then that of the jsonschema library, which starts with the value. */
const WORDINGS = [
  [/^Field required$/, "this cannot be left out"],
  [/^(?:Extra inputs are not permitted|no such field)$/, "the tool has no such field"],
  [/^(?:Value error|Assertion failed), (.*)/s, "$1"],
  [/^Input should be greater than or equal to (.*)/, "enter $1 or more"],
  [/^Input should be less than or equal to (.*)/, "enter $1 or less"],
  [/^Input should be greater than (.*)/, "enter more than $1"],
  [/^Input should be less than (.*)/, "enter less than $1"],
  [/^Input should be a valid decimal$/, "enter a number, such as 1250.50"],
  [/^Input should be a valid date\b.*/, "enter a date, such as 2030-01-31"],
  [/^Input should be (.*)/s, "enter $1"],
  [/^\w+(?: input)? should have (.*?)(?: after validation.*)?$/, "this must have $1"],
  [/^.* is less than the minimum of (\S+)$/s, "enter $1 or more"],
  [/^.* is greater than the maximum of (\S+)$/s, "enter $1 or less"],
  [/^.* is less than or equal to the minimum of (\S+)$/s, "enter more than $1"],
  [/^.* is greater than or equal to the maximum of (\S+)$/s, "enter less than $1"],
  [/^.* is not a multiple of (\S+)$/s, "enter a multiple of $1"],
  [/^.* is not a 'date'$/s, "enter a date, such as 2030-01-31"],
  [/^.* is not one of \[(.*)\]$/s, "enter one of $1"],
  [/^.* is not (?:of type|a) '([\w-]+)'$/s, "enter a valid $1"],
  [/^.* is too (short|long)$/s, "this is too $1"],
  [/^.* should be non-empty$/s, "this cannot be empty"],
  [/^.* has non-unique elements$/s, "no item may be here twice"],
  [/^.* is not valid under any of the given schemas$/s, WRONG_FORM],
];

/**
 * The InputErrors that an error of the service comes to, if it is about the arguments.
 * `locate(path)` gives the `{name, element}` of the field at a path such as "lines.1.qty".
 */
function mistakesIn({ code, message }, locate) {
  if (code !== "invalid_arguments" || !PREFIX.test(message)) return [];
  const found = [];
  for (const piece of message.replace(PREFIX, "").split("; ")) {
    const problem = traced(piece, locate);
    if (problem) found.push(problem);
    // A message may hold a semicolon of its own.
    else if (found.length) found.at(-1).text += `; ${piece}`;
    else return [];
  }
  return found.map(({ name, element, text }) => {
    const pattern = text.match(/(?:^String should match pattern|does not match) (['"])(.*)\1$/s);
    const words = pattern ? WRONG_FORM : plain(text).replace(/\.$/, "");
    return new InputError(element, `${name}: ${words}.`, pattern?.[2]);
  });
}

/** Throws the service's error again, as the mistakes in single fields if it names any. */
export function blame(error, locate) {
  const mistakes = mistakesIn(error, locate);
  throw mistakes.length ? new AggregateError(mistakes) : error;
}

function traced(piece, locate) {
  const [, path, text] = piece.match(/^(.+?): (.*)$/s) ?? [];
  if (!path) return null;
  // jsonschema blames the object for a key that it lacks, and "value" stands for all the arguments.
  const key = text.match(MISSING)?.[2];
  const place = locate(key ? `${path}.${key}`.replace(/^value\./, "") : path);
  return place && { ...place, text: key ? "Field required" : text };
}

function plain(text) {
  const wording = WORDINGS.find(([pattern]) => pattern.test(text));
  return wording ? text.replace(...wording) : text;
}
