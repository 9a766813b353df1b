-- Return the watermark and up to ARGV[1] journal entries after it. Follows watermark.lua.
return {watermark, redis.call('XRANGE', journal, following(watermark), '+', 'COUNT', ARGV[1])}
