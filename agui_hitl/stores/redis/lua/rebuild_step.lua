-- The start of each step of a rebuild: it checks and renews the claim. Follows upkeep.lua.
--
-- ARGV starts with the caller's token, the seconds for which the claim holds, and the step's
-- number. The numbers show a step that is sent again, and one that a failover has lost.
refuse_if_closed()
local holder, reached = unpack(redis.call('HMGET', state, 'holder', 'step'))
local is_repeated = reached == ARGV[3]
if holder ~= ARGV[1] or not (is_repeated or reached + 1 == tonumber(ARGV[3])) then
  return redis.error_reply('ERR a stall or a failover has interrupted the rewriting of the journal')
end
redis.call('HSET', state, 'until', now() + ARGV[2], 'step', ARGV[3])

