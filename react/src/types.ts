export type Args = Record<string, unknown>;

/** The part of JSON Schema that the form reads. */
export interface Schema {
  type?: string;
  description?: string;
  enum?: unknown[];
  properties?: Record<string, Schema>;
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
  /** The policy's reason for asking. */
  why?: string;
  /** Why the last answer was refused. */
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
}

export type Answer =
  | { approved: true; editedArgs?: Args; remember?: boolean }
  | { approved: false; reason?: string }
  | { answer: string };

export interface Decision {
  id: string;
  status: string;
  decidedBy?: string;
  decidedAt?: string;
  reason?: string;
  edited?: boolean;
  /** Everyone who said yes, if several did. */
  signedBy?: string[];
}

export interface CardProps {
  approval: Approval;
  /** Missing until the card can be answered. */
  onAnswer?: (answer: Answer) => void;
}
