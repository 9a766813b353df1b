// Failures, in words for the person in the chat.

export const UNREACHABLE = "The service did not answer.";

export const NOT_SENT = "Your answer was not sent. You are offline.";
export const IN_DOUBT =
  "The service has not confirmed your answer. If it arrived, it counts, and the call may have run.";
export const NOT_RECORDED = "The service has no record of your answer.";

export interface Failure {
  problem: string;
  code?: string;
  /** The service said no. After any other failure, the request may have taken effect. */
  isRefusal?: boolean;
}

const BY_STATUS: Record<number, string> = {
  401: "You are not signed in, or your sign-in has ended.",
  429: "There were too many requests. Wait a moment.",
};

export function refusal(status: number, body: string): Failure {
  let said: { detail?: unknown; code?: string } = {};
  try {
    said = JSON.parse(body) ?? {};
  } catch {
    // A proxy's error page says nothing that the person could use.
  }
  const detail = typeof said.detail === "string" ? said.detail : undefined;
  const problem = BY_STATUS[status] ?? detail ?? `The service is not available (error ${status}).`;
  return { problem, code: said.code, isRefusal: status < 500 };
}

/** CopilotKit reports a refusal as `HTTP 403: {...}`, and a lost connection as a `TypeError`. */
export function explain({ name, message }: { name?: string; message: string }): Failure {
  const [, status, body = ""] = /^HTTP (\d{3}): (.*)/s.exec(message) ?? [];
  if (status) return refusal(Number(status), body);
  const [, infoStatus] = /request failed with status (\d{3})/.exec(message) ?? [];
  if (infoStatus) return refusal(Number(infoStatus), "");
  return { problem: name === "TypeError" ? UNREACHABLE : message };
}
