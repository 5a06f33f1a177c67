-- One operation on a space of expiring values whose total size is bounded.
-- KEYS: a sorted set of the space's keys by expiry, a hash of their sizes, and the value.
local expiries, sizes, key = KEYS[1], KEYS[2], KEYS[3]
local operation, value, extra = ARGV[1], ARGV[2], ARGV[3]
local ttl, room, overhead = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
local evicts = ARGV[7] == '1'
local FULL = 0
local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000

local function forget(name)
  local size = redis.call('HGET', sizes, name)
  if size then
    redis.call('HINCRBY', sizes, 'total', -size)
    redis.call('HDEL', sizes, name)
  end
  redis.call('ZREM', expiries, name)
  redis.call('UNLINK', name)
end

local function keep()
  redis.call('PEXPIRE', key, ttl)
  redis.call('ZADD', expiries, now + ttl, key)
  if redis.call('PTTL', sizes) < ttl then
    redis.call('PEXPIRE', sizes, ttl)
    redis.call('PEXPIRE', expiries, ttl)
  end
end

local function write(new, must_fit)
  for _, name in ipairs(redis.call('ZRANGEBYSCORE', expiries, 0, now, 'LIMIT', 0, 100)) do
    forget(name)
  end
  local size = #key + #new + overhead
  if must_fit and size > room then return FULL end
  forget(key)
  while must_fit and (redis.call('HGET', sizes, 'total') or 0) + size > room do
    local oldest = redis.call('ZRANGE', expiries, 0, 0)[1]
    if not (evicts and oldest) then return FULL end
    forget(oldest)
  end
  redis.call('SET', key, new)
  redis.call('HSET', sizes, key, size)
  redis.call('HINCRBY', sizes, 'total', size)
  keep()
  return false
end

local function starts_with(prefix)
  return redis.call('EXISTS', key) == 1 and redis.call('GETRANGE', key, 0, #prefix - 1) == prefix
end

if operation == 'renew' then
  if redis.call('EXISTS', key) == 1 then keep() end
elseif operation == 'put' then
  return write(value, true)
elseif operation == 'add' then
  return redis.call('GET', key) or write(value, true)
elseif operation == 'append' then
  local trail = string.sub((redis.call('GET', key) or '') .. value, -tonumber(extra))
  return write(trail, true) or trail
elseif operation == 'delete' then
  for each = 3, #KEYS do forget(KEYS[each]) end
elseif operation == 'swap' and starts_with(extra) then
  if ttl > 0 then write(value, false) else forget(key) end
end
return false
