-- Make commit.lua add a document to a closed store. It goes between write.lua and commit.lua.
--
-- KEYS name the document and the schedule as they are set aside, and end with their usual names.
if redis.call('TYPE', KEYS[10]).ok ~= 'string' then
  return redis.error_reply('the store has been opened to workers')
end
if not redis.call('SET', KEYS[9], 'closed', 'NX') then return 0 end

