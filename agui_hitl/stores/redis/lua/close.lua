-- Set keys aside for a move, and leave a string in the place of each. Returns 1.
--
-- KEYS: pairs of a key and its name while it is set aside. The first pair is the schedule's. The
-- others are documents', and without them this closes the shard itself.
local closes_shard = #KEYS == 2
if not closes_shard and redis.call('TYPE', KEYS[1]).ok ~= 'string' then
  return redis.error_reply('the store has been opened to workers')
end

for i = closes_shard and 1 or 3, #KEYS, 2 do
  local kind = redis.call('TYPE', KEYS[i]).ok
  -- The first write is one that Redis allows at maxmemory, so a full server can be moved.
  if kind == 'string' or kind == 'none' then
    redis.call('DEL', KEYS[i])
  else
    redis.call('RENAME', KEYS[i], KEYS[i + 1])
  end
  if closes_shard or kind ~= 'none' then redis.call('SET', KEYS[i], 'closed') end
end
return 1
