import { diffWords } from "diff";
import { useMemo } from "react";

// Comparing two long texts that share little would freeze the page.
const MOST_EDITS = 1000;

interface Props {
  before: string;
  after: string;
  /** More of `after` is to come, so what it lacks at the end has not been removed yet. */
  isGrowing: boolean;
}

/** One text, with the words that were removed from it and added to it. */
export function Changes({ before, after, isGrowing }: Props) {
  const changes = useMemo(
    () =>
      diffWords(before, after, { maxEditLength: MOST_EDITS }) ?? [
        { value: before, removed: true, added: false },
        { value: after, removed: false, added: true },
      ],
    [before, after],
  );
  const lastOld = changes.findLastIndex(({ added }) => !added);
  const unreached = isGrowing && changes[lastOld]?.removed ? changes[lastOld] : undefined;

  return (
    <>
      {changes.map((change, position) => {
        if (change === unreached) return null;
        const Tag = change.added ? "ins" : change.removed ? "del" : "span";
        return <Tag key={position}>{change.value}</Tag>;
      })}
      {unreached && <span className="unreached">{unreached.value}</span>}
    </>
  );
}
