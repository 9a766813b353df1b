-- One document's journal entries, in the shape of XRANGE's reply.
local journal, journal_index = KEYS[1], KEYS[2]
local prefix, after, limit = ARGV[1], ARGV[2], ARGV[3]
local members = redis.call(
  'ZRANGEBYLEX', journal_index, '(' .. prefix .. after, '(' .. prefix .. '\255', 'LIMIT', 0, limit)
local entries = {}
for _, member in ipairs(members) do
  local id = member:sub(#prefix + 1)
  entries[#entries + 1] = redis.call('XRANGE', journal, id, id)[1]
end
return entries
