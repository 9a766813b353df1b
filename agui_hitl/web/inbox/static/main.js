// Finds out who is here, asks them to sign in if need be, and starts the inbox.

import { api, credentials, token } from "./api.js";
import { button, byId, fill, h, notice } from "./dom.js";
import { Inbox } from "./inbox.js";
import { keepsDigits } from "./json.js";
import { offered } from "./offered.js"; // The service writes this module.
import { comeBack, endSession, otherTabs, signInBeside, signInHere } from "./sso.js";
import { prose } from "./text.js";
import { tickAll } from "./time.js";

const RETRY_MS = 3000;

let inbox;
let following;
/** The errors that the inbox showed before the sign-in expired, until the next sign-in. */
let earlierErrors = null;

const shownErrors = () => [...byId("inbox").querySelectorAll("[role=alert] .notice.bad")];
const singleSignOn = button("primary", "Sign in with single sign-on", signInAtProvider);
const draftHint = h(
  "p.muted",
  "This opens another tab. What you typed is kept here, if you sign in as the same person.",
);

async function enter() {
  let me;
  try {
    me = await api.me();
  } catch (error) {
    if (error.status === 401 || error.status === 403) {
      const why = token.get() && `That was not accepted. ${error.message}`;
      return askToSignIn(why || (inbox && "You have been signed out."));
    }
    fill(byId("trouble"), notice("bad", error.message));
    return setTimeout(enter, RETRY_MS);
  }
  // Drafts outlast an expired token, but one person's requests are never shown to the next.
  if (inbox && (inbox.me.id !== me.id || inbox.me.tenant !== me.tenant)) return location.reload();
  inbox ??= new Inbox(me);
  showSignedIn(me);
  forgetRefusals();
  following?.abort();
  following = new AbortController();
  inbox.follow(following.signal);
}

/** What failed for want of a sign-in is no longer wrong. */
function forgetRefusals() {
  if (!earlierErrors) return;
  for (const error of shownErrors()) if (!earlierErrors.includes(error)) error.remove();
  earlierErrors = null;
  credentials.dispatchEvent(new Event("accepted"));
}

function showSignedIn(me) {
  for (const id of ["trouble", "refusal", "connection"]) fill(byId(id)).className = "";
  const roles = me?.roles.length > 0 && h("span.muted", prose(me.roles.join(", ")));
  const tenant = me?.tenant && [" at ", h("strong", { title: "Tenant" }, prose(me.tenant))];
  fill(byId("identity"), me?.auth && [h("strong", prose(me.id)), tenant, " ", roles]);
  byId("sign-out").hidden = !me || !(token.get() || offered.singleSignOn);
  byId("inbox").hidden = byId("connection").hidden = !me;
  byId("sign-in").hidden = Boolean(me);
  byId("sign-in").reset();
}

function askToSignIn(why) {
  following?.abort();
  if (inbox) earlierErrors ??= shownErrors();
  showSignedIn(null);
  showRefusal(why);
  const usedToken = token.get();
  token.forget();
  draftHint.hidden = !inbox;
  (offered.singleSignOn && !usedToken ? singleSignOn : byId("token")).focus();
}

function showRefusal(why) {
  fill(byId("refusal"), why && notice("bad", prose(why)));
}

function offerSingleSignOn() {
  const [heading, ...forTokens] = [...byId("sign-in").children].filter((e) => e.id !== "refusal");
  for (const element of forTokens) {
    element.hidden = !offered.tokens;
    element.classList.remove("primary");
  }
  heading.after(byId("refusal"), singleSignOn, draftHint);
  // What is said about keys belongs below their field, now that they are the second choice.
  byId("token").after(...forTokens.filter((element) => element.matches("p")));
}

async function signInAtProvider() {
  try {
    await (inbox ? signInBeside() : signInHere());
  } catch (error) {
    showRefusal(error.message);
  }
}

function signIn(event) {
  event.preventDefault();
  const entered = byId("token").value.trim();
  if (!/^[ -~]+$/.test(entered)) return askToSignIn("A key or token has only ASCII characters.");
  token.set(entered);
  enter();
}

async function signOut() {
  let atProvider;
  try {
    atProvider = offered.singleSignOn && (await endSession());
  } catch (error) {
    // A token can be forgotten without the service.
    const why = `You are still signed in. ${error.message}`;
    if (!token.get()) return fill(byId("trouble"), notice("bad", why));
  }
  // The Back button may bring this page back as it is left.
  askToSignIn();
  if (atProvider) location.assign(atProvider);
  else location.reload();
}

if (keepsDigits) {
  credentials.addEventListener("refused", () => {
    if (!byId("inbox").hidden) askToSignIn("Your sign-in has expired.");
  });
  byId("sign-in").addEventListener("submit", signIn);
  byId("sign-out").addEventListener("click", signOut);
  if (offered.singleSignOn) {
    comeBack();
    offerSingleSignOn();
    otherTabs.addEventListener("message", () => token.get() || enter());
  }
  setInterval(tickAll, 1000);
  enter();
} else {
  const why =
    "This browser would round large numbers, so it cannot show what would run. Update it.";
  fill(byId("trouble"), notice("bad", why));
}
