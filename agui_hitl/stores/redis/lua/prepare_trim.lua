-- Do one step of what must precede the removal of the entries up to ARGV[1]. Follows upkeep.lua.
-- Returns 1 once trim.lua can run, 0 if steps are left, and -1 during a rebuild.
--
-- A stream does not say whose an entry is. So one pass over the index by key lists each document in
-- `firsts`. That serves until every entry that existed then has gone, which `listed` marks.
refuse_if_closed()
if is_claimed() then return -1 end
end_rebuild()
if not edit_indexes() then return 0 end

local listed, goal, from = unpack(redis.call('HMGET', state, 'listed', 'list_goal', 'list_from'))
if listed and not is_after(ARGV[1], listed) then return 1 end
-- A failover may have lost the entry, and then no pass would ever reach it.
if is_after(ARGV[1], last_id()) then return -1 end

goal = goal or last_id()
local members = redis.call('ZRANGEBYLEX', journal_index, from or '-', '+', 'LIMIT', 0, BATCH)
local key
for _, member in ipairs(members) do
  local own = member:sub(1, -ID_LENGTH - 1)
  if own ~= key then redis.call('ZADD', firsts, 0, member:sub(-ID_LENGTH) .. own) end
  key = own
end
if #members == BATCH then
  redis.call('HSET', state, 'list_goal', goal, 'list_from', '(' .. key .. '\255')
else
  redis.call('HSET', state, 'listed', goal)
  redis.call('HDEL', state, 'list_goal', 'list_from')
end
return 0
