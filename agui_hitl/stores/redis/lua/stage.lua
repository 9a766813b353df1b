-- Keep new bodies and edits to the indexes for the swap. Follows rebuild_step.lua. Returns 1.
--
-- ARGV goes on with the number of bodies, each one's id and the body itself, and then the edits.
if is_repeated then return 1 end
local count = tonumber(ARGV[4])
for i = 1, count do redis.call('HSET', bodies, ARGV[3 + 2 * i], ARGV[4 + 2 * i]) end
for i = 5 + 2 * count, #ARGV do redis.call('RPUSH', staged, ARGV[i]) end
return 1
