-- Store the tags of a batch of journal entries and move the watermark. Follows watermark.lua.
-- Returns the size of the batch, or 0 if the batch is out of date and nothing was written.
--
-- ARGV: the watermark that was read, the new one, the size of the batch, each entry's id and the
-- SHA-1 of its body, and then the members to add.
local expected, reached, count = ARGV[1], ARGV[2], tonumber(ARGV[3])
if watermark ~= expected then return 0 end

-- A failover may have lost entries since they were read, and others may even have taken their ids.
local id = watermark
for i = 1, count do
  local entry = redis.call('XRANGE', journal, following(id), '+', 'COUNT', 1)[1]
  id = ARGV[2 + 2 * i]
  if not entry or entry[1] ~= id or redis.sha1hex(entry[2][2]) ~= ARGV[3 + 2 * i] then return 0 end
end

-- The rules at the top of write.lua hold here too: additions precede the removal.
local added = {'0', MARK .. reached}
for i = 4 + 2 * count, #ARGV do
  if #added == 1000 then
    redis.call('ZADD', journal_tags, unpack(added))
    added = {}
  end
  added[#added + 1] = '0'
  added[#added + 1] = ARGV[i]
end
redis.call('ZADD', journal_tags, unpack(added))
if mark then redis.call('ZREM', journal_tags, mark) end
return count
