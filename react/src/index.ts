export { Approvals, type ApprovalsProps } from "./Approvals.js";
export type { Answer, Approval, ApprovalRequest, ApprovalsState } from "./types.js";
export { useApprovals } from "./useApprovals.js";
