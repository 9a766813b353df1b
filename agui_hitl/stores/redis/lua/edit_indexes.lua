-- Go on with the edits that an interrupted rebuild has left. Follows upkeep.lua.
-- Returns 1 when none is left, and 0 before.
return edit_indexes() and 1 or 0
