-- The start of commit.lua and delete.lua: it reads the document's version and defines helpers.
-- ARGV starts with the document's key and the expected version, which is '' for a new document.
--
-- Redis never undoes a script, so nothing may fail after the first write. Two things could:
-- * Running out of memory. This is safe, because Redis refuses only a script's first write.
-- * A cluster moving the slot. Redis then runs a script only if all its KEYS exist, and fails it if
--   it touches a key that it has emptied. So a script adds to a key before it removes from it.
local document, events, tags, records, index, schedule, journal, journal_index = unpack(KEYS)
local key, expected = ARGV[1], ARGV[2]
local current = redis.call('HGET', document, 'version') or ''
redis.call('ZCARD', schedule) -- Fails if the store is closed for a move.

-- Return the next argument.
local taken = 2
local function take()
  taken = taken + 1
  return ARGV[taken]
end

-- Return the next list of arguments, which arrives as its length and then its items.
local function take_list()
  local list = {}
  for i = 1, tonumber(take()) do list[i] = take() end
  return list
end

-- Run a command on a list of any length, in steps, because unpack() fails at 8,000 values.
-- The step is even, to keep pairs together.
local function call_with(command, target, list)
  for first = 1, #list, 1000 do
    redis.call(command, target, unpack(list, first, math.min(first + 999, #list)))
  end
end

-- Append entries to the journal, and list each in the journal's index under the document's key.
local function append_journal(bodies)
  for _, body in ipairs(bodies) do
    local time, sequence = redis.call('XADD', journal, '*', 'body', body):match('(%d+)-(%d+)')
    local member = #key .. ':' .. key .. string.format('%015d-%09d', time, sequence)
    redis.call('ZADD', journal_index, 0, member)
  end
end

-- Return the text that follows the tag in each of a record's members of the index.
local function index_suffix(order, id)
  return order .. '\0' .. id
end

