-- Remove the journal's first entries, also from both indexes. Follows upkeep.lua.
-- Returns 1, or 0 if anything has changed since they were read or since prepare_trim.lua.
--
-- ARGV: the number of entries, each one's id and the SHA-1 of its body, and their members by tag.
refuse_if_closed()
local count = tonumber(ARGV[1])
local last = ARGV[2 * count]
local holder, listed = unpack(redis.call('HMGET', state, 'holder', 'listed'))
if holder or redis.call('EXISTS', edits) == 1 or not listed or is_after(last, listed) then
  return 0
end
local entries = redis.call('XRANGE', journal, '-', '+', 'COUNT', count)
for i = 1, count do
  local entry = entries[i]
  if not entry or sortable(entry[1]) ~= ARGV[2 * i] then return 0 end
  if redis.sha1hex(entry[2][2]) ~= ARGV[2 * i + 1] then return 0 end
end

-- The first write is one that Redis allows at maxmemory, so trimming can free a full server.
redis.call('XTRIM', journal, 'MAXLEN', redis.call('XLEN', journal) - count)
redis.call('HSET', state, 'trimmed', 1)
for i = 2 * count + 2, #ARGV do redis.call('ZREM', journal_tags, ARGV[i]) end
for _, first in ipairs(redis.call('ZRANGEBYLEX', firsts, '-', '(' .. last .. '\255')) do
  local key = first:sub(ID_LENGTH + 1)
  redis.call('ZREMRANGEBYLEX', journal_index, '(' .. key, '[' .. key .. last)
  redis.call('ZREM', firsts, first)
  note_first(key)
end
if is_after(last, watermark) then
  redis.call('ZADD', journal_tags, 0, MARK .. last)
  if mark then redis.call('ZREM', journal_tags, mark) end
end
return 1
