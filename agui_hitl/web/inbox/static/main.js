// Finds out who is here, asks them to sign in if need be, and starts the inbox.

import { api, credentials, token } from "./api.js";
import { byId, fill, h, notice } from "./dom.js";
import { Inbox } from "./inbox.js";
import { keepsDigits } from "./json.js";
import { prose } from "./text.js";
import { tickAll } from "./time.js";

const RETRY_MS = 3000;

let inbox;
let following;

async function enter() {
  let me;
  try {
    me = await api.me();
  } catch (error) {
    if (error.status === 401 || error.status === 403) {
      return askToSignIn(token.get() && `That was not accepted. ${error.message}`);
    }
    fill(byId("trouble"), notice("bad", error.message));
    return setTimeout(enter, RETRY_MS);
  }
  // Drafts outlast an expired token, but one person's requests are never shown to the next.
  if (inbox && (inbox.me.id !== me.id || inbox.me.tenant !== me.tenant)) return location.reload();
  inbox ??= new Inbox(me);
  showSignedIn(me);
  following?.abort();
  following = new AbortController();
  inbox.follow(following.signal);
}

function showSignedIn(me) {
  for (const id of ["trouble", "refusal", "connection"]) fill(byId(id)).className = "";
  const roles = me?.roles.length > 0 && h("span.muted", prose(me.roles.join(", ")));
  const tenant = me?.tenant && [" at ", h("strong", { title: "Tenant" }, prose(me.tenant))];
  fill(byId("identity"), me?.auth && [h("strong", prose(me.id)), tenant, " ", roles]);
  byId("sign-out").hidden = !me || !token.get();
  byId("inbox").hidden = !me;
  byId("sign-in").hidden = Boolean(me);
  byId("sign-in").reset();
}

function askToSignIn(why) {
  following?.abort();
  showSignedIn(null);
  fill(byId("refusal"), why && notice("bad", prose(why)));
  token.forget();
  byId("token").focus();
}

function signIn(event) {
  event.preventDefault();
  const entered = byId("token").value.trim();
  if (!/^[ -~]+$/.test(entered)) return askToSignIn("A key or token has only ASCII characters.");
  token.set(entered);
  enter();
}

function signOut() {
  token.forget();
  location.reload();
}

if (keepsDigits) {
  credentials.addEventListener("refused", () => {
    if (!byId("inbox").hidden) askToSignIn("Your sign-in has expired.");
  });
  byId("sign-in").addEventListener("submit", signIn);
  byId("sign-out").addEventListener("click", signOut);
  setInterval(tickAll, 1000);
  enter();
} else {
  const why =
    "This browser would round large numbers, so it cannot show what would run. Update it.";
  fill(byId("trouble"), notice("bad", why));
}
