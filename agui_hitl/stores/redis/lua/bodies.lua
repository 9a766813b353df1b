-- Return the matching records as {order, body}. Follows find.lua.
local found = {}
for i, suffix in ipairs(best) do
  local gap = suffix:find('\0', 1, true)
  found[i] = {suffix:sub(1, gap - 1), redis.call('HGET', records, suffix:sub(gap + 1))}
end
return found
