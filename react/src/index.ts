export { Approvals, type ApprovalsProps } from "./Approvals.js";
export type {
  Answer,
  Approval,
  ApprovalRequest,
  ApprovalsState,
  BackgroundRequest,
} from "./types.js";
export { useApprovals } from "./useApprovals.js";
