-- Copy the next entries, with their new bodies. At the journal's end, put the copy in its place and
-- edit the indexes. Follows rebuild_step.lua. Returns 1 when all is done, and 0 before.
local BATCH_BYTES, FEW = 2 ^ 21, 20
local copied, swapped = unpack(redis.call('HMGET', state, 'copied', 'swapped'))

-- An empty stream holds no remains, and must stay because it knows the last id.
if not swapped and redis.call('XLEN', journal) > 0 then
  local count, size = 0, 0
  repeat
    if count >= BATCH or size >= BATCH_BYTES then
      redis.call('HSET', state, 'copied', copied)
      return 0
    end
    local entries = redis.call('XRANGE', journal, following(copied or '0-0'), '+', 'COUNT', FEW)
    for _, entry in ipairs(entries) do
      copied = entry[1]
      local body = redis.call('HGET', bodies, copied) or entry[2][2]
      redis.call('XADD', copy, copied, 'body', body)
      count, size = count + 1, size + #body + #entry[2][2]
    end
  until #entries < FEW

  -- Renaming over the old stream would free it at once, while every client waits.
  redis.call('RENAME', journal, outgoing)
  redis.call('RENAME', copy, journal)
  if redis.call('EXISTS', staged) == 1 then redis.call('RENAME', staged, edits) end
  redis.call('UNLINK', outgoing, bodies)
end
redis.call('HSET', state, 'swapped', 1)
redis.call('HDEL', state, 'trimmed')
return edit_indexes() and 1 or 0
