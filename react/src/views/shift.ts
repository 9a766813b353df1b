import { useEffect, useState } from "react";

import { same } from "../json.js";
import type { ApprovalsState } from "../types.js";

/** Long enough to see that the cards have moved, and to hold back a click. */
const SETTLE_MS = 750;

/**
 * Whether a card has just closed. The chat sticks to its end, so another card's Approve then
 * slides to the very spot at which the person may have been about to click.
 */
export function useHasShifted({ requests, background }: ApprovalsState) {
  const places = [...background, ...requests].map(
    ({ approval, status }) => `${approval.id} ${status}`,
  );
  const [last, setLast] = useState({ places, shifts: 0 });
  const [settled, setSettled] = useState(0);
  if (!same(places, last.places)) {
    const hasLeft = last.places.some((place) => !places.includes(place));
    setLast({ places, shifts: last.shifts + Number(hasLeft) });
  }
  const { shifts } = last;
  useEffect(() => {
    const timer = setTimeout(() => setSettled(shifts), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [shifts]);
  return shifts !== settled;
}
