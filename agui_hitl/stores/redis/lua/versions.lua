-- Return the version of each document in KEYS, or nil for one that does not exist.
local versions = {}
for i, document in ipairs(KEYS) do versions[i] = redis.call('HGET', document, 'version') end
return versions
