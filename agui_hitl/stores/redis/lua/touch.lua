-- WAIT covers only what its own connection wrote, so write the version again on this one.
if redis.call('HGET', KEYS[1], 'version') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'version', ARGV[1])
return 1
