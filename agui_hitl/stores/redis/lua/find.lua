-- The highest records of each tag, as {order, body}. The caller sorts them, because Lua compares
-- strings by the server's locale.
local index, records = KEYS[1], KEYS[2]
local before, limit = ARGV[1], ARGV[2]
local found, seen = {}, {}
for i = 3, #ARGV do
  local tag = ARGV[i]
  local members = redis.call(
    'ZREVRANGEBYLEX', index, '(' .. tag .. before, '[' .. tag, 'LIMIT', 0, limit)
  for _, member in ipairs(members) do
    local gap = member:find('\0', #tag + 1, true)
    local id = member:sub(gap + 1)
    if not seen[id] then
      seen[id] = true
      found[#found + 1] = {member:sub(#tag + 1, gap - 1), redis.call('HGET', records, id)}
    end
  end
end
return found
