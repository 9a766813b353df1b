local versions = {}
for i, document in ipairs(KEYS) do versions[i] = redis.call('HGET', document, 'version') end
return versions
