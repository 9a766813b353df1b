-- End the rebuild whose token is ARGV[1], finished or not. Follows upkeep.lua.
if redis.call('HGET', state, 'holder') == ARGV[1] then end_rebuild() end
