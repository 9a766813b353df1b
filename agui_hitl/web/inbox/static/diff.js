// What two sequences of strings have in common, by Myers' algorithm, with a bound on the work.

const MAX_STEPS = 2_000_000;

/**
 * Gives runs in order, each with the `start` that it has in `before` and the `newStart` in `after`.
 * A run has either `kept` items, or `removed` and `added` ones. The runs always spell out both
 * sequences in full. If the steps run out, a run may remove and add what it could have kept.
 */
export function diff(before, after, maxSteps = MAX_STEPS) {
  const runs = [];
  let [start, newStart] = [0, 0];
  function changeUpTo(end, newEnd) {
    if (end === start && newEnd === newStart) return;
    const [removed, added] = [before.slice(start, end), after.slice(newStart, newEnd)];
    runs.push({ start, newStart, removed, added });
  }
  for (const [index, newIndex] of matches(before, after, maxSteps)) {
    changeUpTo(index, newIndex);
    if (!runs.at(-1)?.kept) runs.push({ start: index, newStart: newIndex, kept: [] });
    runs.at(-1).kept.push(before[index]);
    [start, newStart] = [index + 1, newIndex + 1];
  }
  changeUpTo(before.length, after.length);
  return runs;
}

/** Pairs of positions that hold the same item, rising in both sequences. */
function matches(before, after, maxSteps) {
  const shortest = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shortest && before[head] === after[head]) head++;
  while (head + tail < shortest && before.at(-1 - tail) === after.at(-1 - tail)) tail++;

  // Leaving out what only one side has makes a thoroughly rewritten text cheap to compare.
  function shared(items, others) {
    const known = new Set(others);
    const inMiddle = (index) => index >= head && index < items.length - tail;
    return [...items.keys()].filter((index) => inMiddle(index) && known.has(items[index]));
  }
  const [left, right] = [shared(before, after), shared(after, before)];
  const isSame = (x, y) => before[left[x]] === after[right[y]];
  const middle = longestCommon(left.length, right.length, isSame, maxSteps);
  const diagonal = (length, x, y) => Array.from({ length }, (_, index) => [x + index, y + index]);
  return [
    ...diagonal(head, 0, 0),
    ...middle.map(([x, y]) => [left[x], right[y]]),
    ...diagonal(tail, before.length - tail, after.length - tail),
  ];
}

/** Each round allows one more edit, and holds the furthest path for each number of removals. */
function longestCommon(width, height, isSame, maxSteps) {
  let paths = [];
  for (let edits = 0, steps = 0; steps < maxSteps; edits++) {
    const earlier = paths;
    paths = [];
    for (let removals = 0; removals <= edits; removals++, steps++) {
      const [byAdding, byRemoving] = [earlier[removals], earlier[removals - 1]];
      const adds = !byRemoving || byAdding?.x > byRemoving.x;
      const from = adds ? (byAdding?.x ?? 0) : byRemoving.x + 1;
      const shift = edits - 2 * removals;
      let x = from;
      while (x < width && x + shift < height && isSame(x, x + shift)) x++;
      steps += x - from;
      const behind = (adds ? byAdding : byRemoving)?.stretch;
      const stretch = x > from ? { from, to: x, shift, behind } : behind;
      if (x >= width && x + shift >= height) return pairsOf(stretch);
      paths.push({ x, stretch });
    }
  }
  return [];
}

function pairsOf(last) {
  const pairs = [];
  for (let stretch = last; stretch; stretch = stretch.behind) {
    for (let x = stretch.to - 1; x >= stretch.from; x--) pairs.push([x, x + stretch.shift]);
  }
  return pairs.reverse();
}
