-- Claim the journal for a rebuild, once the last one is over. Follows upkeep.lua.
-- Returns the last id and whether the stream has been trimmed, or nil if the caller must try again.
--
-- ARGV: the caller's token, and the seconds for which the claim holds.
refuse_if_closed()
if is_claimed() and redis.call('HGET', state, 'holder') ~= ARGV[1] then return nil end
end_rebuild()
if not edit_indexes() then return nil end
-- An unfinished pass of prepare_trim.lua names a key, which may be about to be erased.
redis.call('HDEL', state, 'list_goal', 'list_from')
redis.call('HSET', state, 'holder', ARGV[1], 'until', now() + ARGV[2], 'step', 0)
return {last_id(), redis.call('HEXISTS', state, 'trimmed')}
