// The thread id lives in the address, so a reload or a second tab opens the same conversation.
const query = new URLSearchParams(location.search);

export const HOOKS = ["useHumanInTheLoop", "useInterrupt"] as const;
export const hook = HOOKS.find((name) => name === query.get("hook")) ?? HOOKS[0];
export const threadId = query.get("thread") || crypto.randomUUID();
history.replaceState(null, "", `?${new URLSearchParams({ hook, thread: threadId })}`);

export const runtimeUrl = location.origin;

export const apiKey = sessionStorage.getItem("apiKey");
export const headers: Record<string, string> = apiKey ? { Authorization: `Bearer ${apiKey}` } : {};

export function signIn(key: string) {
  sessionStorage.setItem("apiKey", key);
  location.reload();
}

/** The thread is left too, because it belongs to the person who signs out. */
export function signOut() {
  sessionStorage.clear();
  location.search = `?hook=${hook}`;
}
