-- Replace the note of a move if it is ARGV[1], and return 1 if it is then ARGV[2]. '' is no note.
local note = redis.call('GET', KEYS[1]) or ''
if note ~= ARGV[1] and note ~= ARGV[2] then return 0 end
redis.call('DEL', KEYS[1]) -- At maxmemory, this lets the script go on to write.
if ARGV[2] ~= '' then redis.call('SET', KEYS[1], ARGV[2]) end
return 1
