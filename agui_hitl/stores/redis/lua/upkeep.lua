-- The start of the scripts that trim or rebuild a shard's journal. Follows watermark.lua.
--
-- `outgoing` never exists between scripts. So a cluster runs none of these while it moves the slot,
-- and they are free to touch a key that they have emptied.
local _, _, journal_index, schedule, state, firsts, copy, bodies, staged, edits, outgoing =
  unpack(KEYS)
local ID_LENGTH, BATCH = 25, 1000

local function sortable(id)
  return string.format('%015d-%09d', id:match('(%d+)-(%d+)'))
end

-- Compare padded ids as numbers. Lua's `<` on text follows the server's locale.
local function is_after(a, b)
  local time_a, time_b = tonumber(a:sub(1, 15)), tonumber(b:sub(1, 15))
  return time_a > time_b or (time_a == time_b and tonumber(a:sub(17)) > tonumber(b:sub(17)))
end

local function last_id()
  local last = redis.call('XREVRANGE', journal, '+', following(watermark), 'COUNT', 1)[1]
  return last and sortable(last[1]) or watermark
end

local function refuse_if_closed()
  redis.call('ZCARD', schedule)
end

local function now()
  return tonumber(redis.call('TIME')[1])
end

-- Tell whether a rebuild is under way, other than one whose worker has fallen silent.
local function is_claimed()
  return tonumber(redis.call('HGET', state, 'until') or 0) > now()
end

-- Drop what a rebuild has prepared. Redis allows UNLINK at maxmemory, and then any later write.
local function end_rebuild()
  redis.call('UNLINK', copy, bodies, staged)
  redis.call('HDEL', state, 'holder', 'until', 'step', 'copied', 'swapped')
end

-- List a document in `firsts` under the id of its first entry. `key` is an index prefix.
local function note_first(key)
  local first = redis.call(
    'ZRANGEBYLEX', journal_index, '(' .. key, '(' .. key .. '\255', 'LIMIT', 0, 1)[1]
  if first then redis.call('ZADD', firsts, 0, first:sub(-ID_LENGTH) .. key) end
end

-- Make the next edits that the indexes are owed since a swap, and tell whether none is left.
-- Each is a sign and a member: '-' or '+' for the index by tag, and 'k' to take a key away.
local function edit_indexes()
  local batch = redis.call('LRANGE', edits, 0, BATCH - 1)
  redis.call('LTRIM', edits, BATCH, -1)
  for _, edit in ipairs(batch) do
    local sign, member, id = edit:sub(1, 1), edit:sub(2), edit:sub(-ID_LENGTH)
    if sign == '-' then
      redis.call('ZREM', journal_tags, member)
    elseif sign == 'k' then
      local key = member:sub(1, -ID_LENGTH - 1)
      redis.call('ZREM', journal_index, member)
      if redis.call('ZREM', firsts, id .. key) == 1 then note_first(key) end
    elseif not is_after(id, watermark) then
      redis.call('ZADD', journal_tags, 0, member)
    end
  end
  return #batch < BATCH
end

