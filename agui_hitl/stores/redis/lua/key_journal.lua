-- Return one document's journal entries, in the shape of XRANGE's reply. Follows search.lua.
--
-- ARGV: the document's key as an index prefix, the id to read after, and the limit.
local journal, journal_index = KEYS[1], KEYS[2]
local ids = suffixes('ZRANGEBYLEX', journal_index, ARGV[1], ARGV[2], '\255', ARGV[3])
local entries = {}
for i, id in ipairs(ids) do entries[i] = redis.call('XRANGE', journal, id, id)[1] end
return entries
