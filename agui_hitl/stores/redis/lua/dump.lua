-- Return a document's fields, wake time, events, and records as {id, order, tags, body}.
--
-- ARGV: the document's key.
local document, events, tags, records, _, schedule = unpack(KEYS)
local owned, found = redis.call('HGETALL', tags), {}
for i = 1, #owned, 2 do
  local order, record_tags = cmsgpack.unpack(owned[i + 1])
  found[#found + 1] = {owned[i], order, record_tags, redis.call('HGET', records, owned[i])}
end
return {
  redis.call('HGETALL', document), redis.call('ZSCORE', schedule, ARGV[1]),
  redis.call('LRANGE', events, 0, -1), found,
}
