-- Return the id of the journal's last entry. Follows watermark.lua.
--
-- Redis gives no id without its body, so look only past the watermark, which is usually the end.
local last = redis.call('XREVRANGE', journal, '+', following(watermark), 'COUNT', 1)[1]
return last and last[1] or watermark
