-- Put back the keys that close.lua has set aside. KEYS are pairs, as they are there.
for i = 1, #KEYS, 2 do
  if redis.call('TYPE', KEYS[i]).ok == 'string' then
    redis.call('DEL', KEYS[i])
    if redis.call('EXISTS', KEYS[i + 1]) == 1 then redis.call('RENAME', KEYS[i + 1], KEYS[i]) end
  end
end
return 1
