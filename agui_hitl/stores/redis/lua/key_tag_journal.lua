-- Return those of one document's journal entries that have any of the tags or are not indexed yet.
-- The entries have the shape of XRANGE's reply. Follows search.lua and watermark.lua.
--
-- ARGV: the document's key as an index prefix, the id to read after, the limit, and the tags.
local journal_index = KEYS[3]
local key, after, limit, tags = ARGV[1], ARGV[2], tonumber(ARGV[3]), arguments(4, #ARGV)
local entries = {}
repeat
  local ids = suffixes('ZRANGEBYLEX', journal_index, key, after, '\255', STEP)
  for _, id in ipairs(ids) do
    if above(id, watermark) or has_any(journal_tags, tags, id) then
      entries[#entries + 1] = redis.call('XRANGE', journal, id, id)[1]
      if #entries == limit then return entries end
    end
  end
  after = ids[STEP]
until not after
return entries
