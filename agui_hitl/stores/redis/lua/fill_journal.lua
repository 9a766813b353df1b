-- Add moved entries to a shard's journal, except those that it has. Returns 1.
--
-- ARGV: for each entry its number, its member of the journal's index or '', and its body.
local journal, journal_index = KEYS[1], KEYS[2]
local last = redis.call('XREVRANGE', journal, '+', '-', 'COUNT', 1)[1]
local reached = last and tonumber(last[1]:match('%d+')) or 0
for i = 1, #ARGV, 3 do
  if tonumber(ARGV[i]) > reached then
    redis.call('XADD', journal, ARGV[i] .. '-0', 'body', ARGV[i + 2])
    if ARGV[i + 1] ~= '' then redis.call('ZADD', journal_index, 0, ARGV[i + 1]) end
  end
end
return 1
