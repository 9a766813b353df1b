import { apiKey, signIn } from "./session";

/** Shown only when the service was started with `auth`. */
export function SignIn() {
  return (
    <form className="card sign-in" action={(form) => signIn(String(form.get("key")))}>
      <h3>Sign in to the refund desk</h3>
      <label className="field">
        <span>API key</span>
        <input name="key" type="password" autoComplete="off" pattern="[!-~]+" required autoFocus />
      </label>
      {apiKey && (
        <p className="problem" role="alert">
          The service does not know that key.
        </p>
      )}
      <footer>
        <button className="primary">Sign in</button>
      </footer>
    </form>
  );
}
