// Common reasons for a rejection. The agent reads them, so each says what it should do next.

export const REASONS = [
  "The details are wrong. Check them and ask again.",
  "More information is needed first.",
  "This is a duplicate of another request.",
  "This is against policy. Do not try again.",
];
