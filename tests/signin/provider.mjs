// oidc-provider on loopback. It prints its issuer, and ends when its input closes.
// The pages are ours, because those that come with it load fonts from the internet.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const GROUPS = {
  approver: ["finance"],
  controller: ["finance"],
  "in-many-groups": ["finance", ...Array.from({ length: 200 }, () => randomUUID())],
};

const page = (body) => `<!doctype html><link rel="icon" href="data:,">${body}`;
const LOGIN = page(`<form><label>Account <input name="account"></label>
  <button>Continue</button> <button name="cancel" value="yes">Cancel</button></form>`);

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// To a browser, localhost is another site than the service's 127.0.0.1.
const issuer = `http://localhost:${server.address().port}`;

const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const provider = new Provider(issuer, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  pkce: { required: () => true },
  claims: { openid: ["sub"], profile: ["groups", "org"] },
  ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, groups: GROUPS[sub], org: "acme" }),
  }),
  async loadExistingGrant({ oidc }) {
    const { clientId } = oidc.client;
    const grant = new provider.Grant({ clientId, accountId: oidc.session.accountId });
    grant.addOIDCScope("openid profile");
    await grant.save();
    return grant;
  },
  renderError(context, out) {
    context.body = out;
  },
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    rpInitiatedLogout: {
      logoutSource(context, form) {
        const yes = `<button form="op.logoutForm" name="logout" value="yes">End session</button>`;
        context.body = page(form + yes);
      },
    },
  },
});

const answer = provider.callback();
server.on("request", (request, response) => {
  const { pathname, searchParams } = new URL(request.url, issuer);
  if (!pathname.startsWith("/interaction/")) return answer(request, response);
  if (!searchParams.has("account")) return response.setHeader("Content-Type", "text/html").end(LOGIN);
  const login = { accountId: searchParams.get("account") };
  const result = searchParams.has("cancel") ? { error: "access_denied" } : { login };
  provider.interactionFinished(request, response, result);
});

process.stdin.on("end", () => process.exit()).resume();
console.log(issuer);
