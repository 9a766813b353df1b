-- Delete a document with its records. Follows write.lua. Returns 1, or 0 for a version conflict.
--
-- ARGV goes on with the list of journal entries to append.
if current == '' or current ~= expected then return 0 end

local ids, members = {}, {}
local owned = redis.call('HGETALL', tags)
for i = 1, #owned, 2 do
  local id = owned[i]
  local order, record_tags = cmsgpack.unpack(owned[i + 1])
  ids[#ids + 1] = id
  for _, tag in ipairs(record_tags) do members[#members + 1] = tag .. index_suffix(order, id) end
end

-- The first write is one that Redis allows at maxmemory, so deleting can free a full server.
redis.call('UNLINK', document, events, tags)
redis.call('ZREM', schedule, key)
call_with('HDEL', records, ids)
call_with('ZREM', index, members)
append_journal(take_list())
return 1
