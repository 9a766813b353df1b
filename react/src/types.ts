/** A number that JavaScript would round is an object here, whose `String()` has every digit. */
export type Args = Record<string, unknown>;

/** The part of JSON Schema that a form reads. */
export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  format?: string;
  default?: unknown;
  enum?: unknown[];
  items?: Schema;
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  $ref?: string;
  $defs?: Record<string, Schema>;
}

/** A number of yeses that the call needs from these people. */
export interface Rule {
  roles: string[];
  users: string[];
  quorum: number;
  signedBy: string[];
  missing: number;
}

/** What the service asks. It is the same object under both hooks. */
export interface Approval {
  id: string;
  kind: "approval" | "question";
  toolName: string;
  args: Args;
  description: string;
  parameters: Schema;
  decisions: ("approve" | "edit" | "reject")[];
  preview?: string | { before: unknown; after: unknown };
  /** The form of the answer, if a question takes an object. */
  answerSchema?: Schema;
  /** The policy's reason for asking. */
  why?: string;
  /** Why the last answer was refused, or did not arrive. */
  problem?: string;
  canRemember: boolean;
  /** Whether the person in the chat may decide it. If not, they can still withdraw it. */
  canDecide: boolean;
  approverRoles: string[];
  approverUsers: string[];
  rules?: Rule[];
  /** Whether the person in the chat has said yes. They may still reject or edit. */
  hasVoted?: boolean;
  /** How often the call was edited and went on waiting. */
  revision?: number;
  editedBy?: string;
  escalated?: boolean;
  expiresAt?: string;
  /** If a sub-agent asks, the call that handed it its task. `agent` is then its name. */
  parentToolCallId?: string;
  agent?: string;
}

export type Answer =
  | { approved: true; editedArgs?: Args; remember?: boolean; context?: unknown }
  | { approved: false; reason?: string }
  | { answer: string | Args };

export interface Decision {
  status: string;
  decidedBy?: string;
  decidedAt?: string;
  reason?: string;
  edited?: boolean;
  /** Everyone who said yes, if several did. */
  signedBy?: string[];
}

/** A call or a question that the chat waits for. */
export interface ApprovalRequest {
  /** It follows other people's votes and edits. */
  approval: Approval;
  toolCallId: string;
  /** Only an `open` request takes an answer. It is `gone` if its thread was deleted. */
  status: "open" | "sending" | "decided" | "gone";
  decision?: Decision;
  /** A yes counts only for the `approval` beside it, and never for a later edit. */
  answer: (answer: Answer) => void;
}

/** A call or a question that waits while the chat goes on. */
export interface BackgroundRequest extends ApprovalRequest {
  /** The call in the chat's messages that waits: `toolCallId`, or the task that it is part of. */
  chatCallId: string;
  /** Takes the request back, which the person in the chat may do even if others decide it. */
  withdraw: (reason?: string) => void;
}

export interface UnsentMessage {
  id: string;
  text: string;
  /** CopilotKit holds it until the present run ends, and then sends it. */
  isQueued: boolean;
  send: () => void;
  discard: () => void;
}

export interface ApprovalsState {
  requests: ApprovalRequest[];
  /** These do not pause the agent, and so do not count for `isWaiting`. */
  background: BackgroundRequest[];
  /** Whether the agent is paused for a person. */
  isWaiting: boolean;
  /** Why the last run failed. If the thread could not be loaded, `retry` reloads the page. */
  error?: { message: string; needsReload: boolean; retry: () => void };
  /** What the user typed, and is neither stored nor shown in the chat. */
  unsent: UnsentMessage[];
}
