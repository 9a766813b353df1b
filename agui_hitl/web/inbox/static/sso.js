// Single sign-on: the trip to the provider and back. The session itself is a cookie.

import { send } from "./api.js";

const NAME = `agui-hitl sign-on ${new URL("../", import.meta.url).pathname}`;
const PATIENCE_MS = 30_000;

/** Gets a "message" when another tab signs in or out, since all tabs share the session. */
export const otherTabs = new BroadcastChannel(NAME);

async function addressFor(step) {
  const options = { method: "POST", signal: AbortSignal.timeout(PATIENCE_MS) };
  return (await (await send(`inbox/oidc/${step}`, options)).json()).url;
}

// The fragment waits in the tab, so it comes back whole and no server sees it.
function remember(tab, isSpare) {
  tab.sessionStorage.setItem(NAME, JSON.stringify({ hash: location.hash, isSpare }));
}

export async function signInHere() {
  const address = await addressFor("sign-in");
  remember(window, false);
  location.assign(address);
}

/** Leaves this page as it is, with its drafts. */
export async function signInBeside() {
  // A browser allows a new tab only right after the click.
  const tab = open();
  if (!tab) throw new Error("Allow this page to open a tab, so that it can keep what you typed.");
  try {
    const address = await addressFor("sign-in");
    remember(tab, true);
    tab.opener = null;
    tab.location.replace(address);
  } catch (error) {
    tab.close();
    throw error;
  }
}

/** Back from the provider, goes to where the person was. Call it before the address is read. */
export function comeBack() {
  const { hash = "", isSpare } = JSON.parse(sessionStorage.getItem(NAME)) ?? {};
  const hasSignedIn = location.hash === "#signed-in";
  sessionStorage.removeItem(NAME);
  if (hasSignedIn || !location.hash) history.replaceState(null, "", location.pathname + hash);
  if (!hasSignedIn) return;
  otherTabs.postMessage("signed in");
  if (isSpare) close();
}

/** Gives the address that ends the provider's session too, if there is one. */
export async function endSession() {
  const address = await addressFor("sign-out");
  otherTabs.postMessage("signed out");
  return address;
}
