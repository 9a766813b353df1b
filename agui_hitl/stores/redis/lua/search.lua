-- Helpers for the scripts that search an index.
--
-- An index is a sorted set in which all scores are 0, so Redis orders its members by their bytes.
-- Each member is a tag followed by a suffix that names a record or a journal entry.

-- How many members to fetch at once when only some of them will match.
local STEP = 100

-- Compare two strings by their bytes. Lua's own `<` follows the server's locale.
local function below(a, b)
  for i = 1, math.min(#a, #b) do
    local x, y = a:byte(i), b:byte(i)
    if x ~= y then return x < y end
  end
  return #a < #b
end

local function above(a, b)
  return below(b, a)
end

-- Return ARGV[first] to ARGV[last] as a list.
local function arguments(first, last)
  local list = {}
  for i = first, last do list[#list + 1] = ARGV[i] end
  return list
end

-- Return up to `count` suffixes of a tag. The bounds `from` and `to` are excluded.
local function suffixes(command, index, tag, from, to, count)
  local members = redis.call(
    command, index, '(' .. tag .. from, '(' .. tag .. to, 'LIMIT', 0, count)
  for i, member in ipairs(members) do members[i] = member:sub(#tag + 1) end
  return members
end

-- Tell whether the index lists a suffix under any of the tags.
local function has_any(index, tags, suffix)
  for _, tag in ipairs(tags) do
    if redis.call('ZSCORE', index, tag .. suffix) then return true end
  end
  return false
end

-- Merge two lists that are sorted by `precedes`, and keep the first `limit` distinct items.
local function merge(a, b, precedes, limit)
  if #b == 0 then return a end
  if #a == 0 and #b <= limit then return b end
  local merged, i, j = {}, 1, 1
  while #merged < limit and (a[i] or b[j]) do
    local item = a[i]
    if not item or (b[j] and b[j] ~= item and precedes(b[j], item)) then item = b[j] end
    merged[#merged + 1] = item
    if a[i] == item then i = i + 1 end
    if b[j] == item then j = j + 1 end
  end
  return merged
end

