// Whether the page is current: a word in the masthead, and a notice while the service is out.

import { byId, fill, notice } from "./dom.js";

const ADVICE = "What you see may be out of date. This page keeps trying.";

/**
 * Gives true if it tells of an outage.
 * `stream` is the `{isLive, failure}` of the event stream, or null before its first news.
 */
export function showConnection(stream, listing) {
  if (byId("inbox").hidden || !stream) return false;
  // A stream that only broke is told of well enough by "Reconnecting…", if there is a list.
  const isBlip = stream.failure?.status === 0 && listing.isLoaded;
  // A position that the store has lost is no fault: the lists are just loaded again.
  const isHarmless = isBlip || stream.failure?.status === 422;
  const failure = (!isHarmless && stream.failure) || (listing.problem?.mayPass && listing.problem);

  const [state, word] = stream.isLive && !failure ? ["live", "Live"] : ["lost", "Reconnecting…"];
  if (byId("connection").className !== state) fill(byId("connection"), word).className = state;
  const text = failure ? `${failure.message} ${ADVICE}` : "";
  if (byId("outage").textContent !== text) fill(byId("outage"), text && notice("bad", text));
  return Boolean(failure);
}
