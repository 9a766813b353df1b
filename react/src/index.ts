export { Approvals, useApprovals } from "./Approvals";
