import { type Change, diffWords } from "diff";
import { useEffect, useMemo, useRef } from "react";

// Comparing two long texts that share little would freeze the page.
const MOST_EDITS = 1000;
// Fewer words than this may be in both texts by chance.
const ANCHOR_WORDS = 3;

interface Props {
  before: string;
  after: string;
  /** More of `after` is to come, so what it lacks at the end has not been removed yet. */
  isGrowing: boolean;
}

/** One text, with the words that were removed from it and added to it. */
export function Changes({ before, after, isGrowing }: Props) {
  const changes = useMemo(() => compare(before, after), [before, after]);
  const end = isGrowing ? changes.findLastIndex(isAnchor) + 1 : changes.length;
  const unsettled = changes.slice(end);
  const newest = textOf(unsettled.filter(({ removed }) => !removed));
  const unreached = textOf(unsettled.filter(({ added }) => !added));

  const caret = useRef<HTMLSpanElement>(null);
  useEffect(() => {
    caret.current?.scrollIntoView({ block: "nearest" });
  }, [after]);

  return (
    <>
      {changes.slice(0, end).map(({ added, removed, value }, position) => {
        const Tag = added ? "ins" : removed ? "del" : "span";
        return <Tag key={position}>{value}</Tag>;
      })}
      {newest && <ins>{newest}</ins>}
      {isGrowing && <span ref={caret} className="caret" />}
      {unreached && <span className="unreached">{unreached}</span>}
    </>
  );
}

const compare = (before: string, after: string): Change[] =>
  diffWords(before, after, { maxEditLength: MOST_EDITS }) ?? [
    { value: before, removed: true, added: false, count: 1 },
    { value: after, removed: false, added: true, count: 1 },
  ];

const isAnchor = ({ added, removed, count }: Change) => !added && !removed && count >= ANCHOR_WORDS;

const textOf = (changes: Change[]) => changes.map(({ value }) => value).join("");
