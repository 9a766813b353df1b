import { useEffect, useState } from "react";

import { apiKey, headers, runtimeUrl, signIn, signOut } from "./session";

/** Shown only when the service was started with `auth`. */
export function SignIn() {
  return (
    <form className="sign-in" action={(form) => signIn(String(form.get("key")))}>
      <h1>Sign in to the refund desk</h1>
      <label>
        <span>API key</span>
        <input name="key" type="password" autoComplete="off" pattern="[!-~]+" required autoFocus />
      </label>
      {apiKey && (
        <p role="alert">
          The service does not know that key.
        </p>
      )}
      <button>Sign in</button>
    </form>
  );
}

/** Who is signed in, and the way out. */
export function Account() {
  const [name, setName] = useState<string>();
  useEffect(() => {
    if (!apiKey) return;
    fetch(`${runtimeUrl}/me`, { headers })
      .then((response) => response.json())
      .then((caller) => setName(caller.id), console.error);
  }, []);
  if (!apiKey) return null;
  return (
    <p className="account">
      {name && <span>Signed in as {name}</span>}
      <button onClick={signOut}>Sign out</button>
    </p>
  );
}
