-- Apply a commit to a document. Follows write.lua. Returns 1, or 0 for a version conflict.
--
-- ARGV goes on with the new version, the wake time or '', the head, the lists of parts, events and
-- journal entries, and then each record's id, order, body and list of tags.
local version, wake_at = take(), take()
if current ~= expected then
  -- Finding our own version means that this commit was sent again after its reply was lost.
  return current == version and 1 or 0
end

if wake_at ~= '' then redis.call('ZADD', schedule, wake_at, key) end
redis.call('HSET', document, 'version', version, 'head', take())
call_with('HSET', document, take_list())
call_with('RPUSH', events, take_list())
append_journal(take_list())
if wake_at == '' then redis.call('ZREM', schedule, key) end

local added, removed = {}, {}
while taken < #ARGV do
  local id, order, body = take(), take(), take()
  local new_tags = take_list()
  redis.call('HSET', records, id, body)
  local old, new = redis.call('HGET', tags, id), cmsgpack.pack(order, new_tags)
  if old ~= new then
    redis.call('HSET', tags, id, new)
    local suffix, stale = index_suffix(order, id), {}
    if old then
      local old_order, old_tags = cmsgpack.unpack(old)
      local old_suffix = index_suffix(old_order, id)
      for _, tag in ipairs(old_tags) do stale[tag .. old_suffix] = true end
    end
    for _, tag in ipairs(new_tags) do
      local member = tag .. suffix
      if not stale[member] then
        added[#added + 1] = '0'
        added[#added + 1] = member
      end
      stale[member] = nil
    end
    for member in pairs(stale) do removed[#removed + 1] = member end
  end
end
call_with('ZADD', index, added)
call_with('ZREM', index, removed)
return 1
