-- Return how many records of one shard have the tag ARGV[1], and the lowest one's suffix or ''.
local index, tag = KEYS[1], ARGV[1]
local from, to = '[' .. tag, '(' .. tag .. '\255'
local lowest = redis.call('ZRANGEBYLEX', index, from, to, 'LIMIT', 0, 1)[1] or tag
return {redis.call('ZLEXCOUNT', index, from, to), lowest:sub(#tag + 1)}
