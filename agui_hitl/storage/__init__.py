"""How threads, approvals and the audit trail are kept in a store."""
