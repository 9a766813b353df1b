-- Return the watermark, and the journal entries that have any of the tags or are not indexed yet.
-- The entries have the shape of XRANGE's reply. Follows search.lua and watermark.lua.
--
-- ARGV: the id to read after, the limit, and the tags.
local after, limit = ARGV[1], tonumber(ARGV[2])

local ids = {}
for i = 3, #ARGV do
  local own = suffixes('ZRANGEBYLEX', journal_tags, ARGV[i], after, ids[limit] or '\255', limit)
  ids = merge(ids, own, below, limit)
end

local entries = {}
for i, id in ipairs(ids) do entries[i] = redis.call('XRANGE', journal, id, id)[1] end
if #entries < limit then
  local start = below(after, watermark) and watermark or after
  local unindexed = redis.call('XRANGE', journal, following(start), '+', 'COUNT', limit - #entries)
  for _, entry in ipairs(unindexed) do entries[#entries + 1] = entry end
end
return {watermark, entries}
