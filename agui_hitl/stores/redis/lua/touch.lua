-- Write a document's version again, unchanged. Returns 1, or 0 if the document has another one.
--
-- WAIT covers only the writes of its own connection, so the connection that waits must write first.
if redis.call('HGET', KEYS[1], 'version') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'version', ARGV[1])
return 1
