-- The start of commit.lua and delete.lua.
--
-- Redis never undoes a script, so nothing may fail after the first write. At maxmemory it refuses
-- only a script's first write. While a cluster moves a slot it runs a script only if all its KEYS
-- exist, and fails on touching one that the script has emptied: so additions precede removals.
local document, events, tags, records, index, schedule, journal, journal_index = unpack(KEYS)
local key, expected = ARGV[1], ARGV[2]
local current = redis.call('HGET', document, 'version') or ''

local taken = 2
local function take()
  taken = taken + 1
  return ARGV[taken]
end

-- A list arrives as its length and then its items.
local function take_list()
  local list = {}
  for i = 1, tonumber(take()) do list[i] = take() end
  return list
end

-- unpack() fails at 8,000 values. The step is even, to keep pairs together.
local function call_with(command, target, list)
  for first = 1, #list, 1000 do
    redis.call(command, target, unpack(list, first, math.min(first + 999, #list)))
  end
end

local function append_journal(bodies)
  for _, body in ipairs(bodies) do
    local time, sequence = redis.call('XADD', journal, '*', 'body', body):match('(%d+)-(%d+)')
    local member = #key .. ':' .. key .. string.format('%015d-%09d', time, sequence)
    redis.call('ZADD', journal_index, 0, member)
  end
end

-- A record's members of the index are each of its tags, followed by this.
local function index_suffix(order, id)
  return order .. '\0' .. id
end

