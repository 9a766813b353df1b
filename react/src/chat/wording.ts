// Failures, in words for the person in the chat.

export const UNREACHABLE = "The service did not answer.";

const BY_STATUS: Record<number, string> = {
  401: "You are not signed in, or your sign-in has ended.",
  429: "There were too many requests. Wait a moment.",
};

export function refusal(status: number, body: string): { problem: string; code?: string } {
  let said: { detail?: unknown; code?: string } = {};
  try {
    said = JSON.parse(body) ?? {};
  } catch {
    // A proxy's error page says nothing that the person could use.
  }
  const detail = typeof said.detail === "string" ? said.detail : undefined;
  const problem = BY_STATUS[status] ?? detail ?? `The service is not available (error ${status}).`;
  return { problem, code: said.code };
}

/** CopilotKit reports a refusal as `HTTP 403: {...}`, and a lost connection as a `TypeError`. */
export function explain({ name, message }: { name?: string; message: string }): string {
  const [, status, body = ""] = /^HTTP (\d{3}): (.*)/s.exec(message) ?? [];
  if (status) return refusal(Number(status), body).problem;
  const [, infoStatus] = /request failed with status (\d{3})/.exec(message) ?? [];
  if (infoStatus) return refusal(Number(infoStatus), "").problem;
  return name === "TypeError" ? UNREACHABLE : message;
}
