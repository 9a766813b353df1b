-- The start of every script that uses the journal's tags: it reads the watermark.
--
-- The watermark is the id of the last journal entry that has been indexed. It is kept as the last
-- member of the tags' own sorted set, so that neither can be lost or moved without the other.
-- Ids in an index are padded with zeros, so that they sort as text. XRANGE accepts them too.
local journal, journal_tags = KEYS[1], KEYS[2]
local MARK = '~' -- Sorts after every tag, because a tag starts with its length.
local mark = redis.call('ZRANGE', journal_tags, -1, -1)[1]
local watermark = mark and mark:sub(#MARK + 1) or '000000000000000-000000000'

-- Return the lowest id that is above this one. Redis 6.0 has no exclusive bound for XRANGE.
local function following(id)
  local time, sequence = id:match('(%d+)-(%d+)')
  return time .. '-' .. (sequence + 1)
end

