-- Put the suffixes of one shard's highest matching records into `best`. Follows search.lua.
--
-- ARGV: the order to stay below, the limit, the number of tags, the tags, and then any `also`
-- tags. A record's suffix in the index is its order, a zero byte and its id.
local index, records = KEYS[1], KEYS[2]
local before, limit, tag_count = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local tags, also = arguments(4, 3 + tag_count), arguments(4 + tag_count, #ARGV)

-- Return the highest suffix between the bounds that has an `also` tag, or nil.
local function highest_also(top, bottom)
  local highest
  for _, tag in ipairs(also) do
    highest = suffixes('ZREVRANGEBYLEX', index, tag, top, highest or bottom, 1)[1] or highest
  end
  return highest
end

-- Return the highest matching suffixes of one tag that lie above `bottom`.
local function matches(tag, bottom)
  if #also == 0 then return suffixes('ZREVRANGEBYLEX', index, tag, before, bottom, limit) end
  local found, top = {}, before
  repeat
    -- Redis serves nobody else during a script, so jump over records that cannot match.
    local start = highest_also(top, bottom)
    if not start then break end
    -- The zero byte makes the excluded bound take in `start` itself.
    local step = suffixes('ZREVRANGEBYLEX', index, tag, start .. '\0', bottom, STEP)
    for _, suffix in ipairs(step) do
      if has_any(index, also, suffix) then found[#found + 1] = suffix end
      if #found == limit then return found end
    end
    top = step[STEP]
  until not top
  return found
end

local best = {}
for _, tag in ipairs(tags) do best = merge(best, matches(tag, best[limit] or ''), above, limit) end
