-- Return the orders of the matching records, with a zero byte between them. Follows find.lua.
for i, suffix in ipairs(best) do best[i] = suffix:sub(1, suffix:find('\0', 1, true) - 1) end
return table.concat(best, '\0')
