-- wrk script. Arguments: a file of request bodies, one per line; then substrings that every valid response contains.
-- Each ID_HERE in a body becomes a fresh id.
local threads = {}
success_count = 0
failure_count = 0
local bodies = {}
local expected = {}
local request_count = 0

function setup(thread)
  thread:set("tag", #threads .. "-" .. os.time())
  table.insert(threads, thread)
end

function init(arguments)
  for line in io.lines(arguments[1]) do
    -- Ids have a fixed length, so the headers and the text around the id are formatted once.
    local template = wrk.format("POST", nil, nil, (line:gsub("ID_HERE", tag .. "-#########")))
    local offset = template:find("#########", 1, true)
    table.insert(bodies, offset and { template:sub(1, offset - 1), template:sub(offset + 9) } or { template })
  end
  expected = { unpack(arguments, 2) }
end

function request()
  request_count = request_count + 1
  local body = bodies[request_count % #bodies + 1]
  return body[2] and body[1] .. string.format("%09d", request_count) .. body[2] or body[1]
end

function response(_, _, body)
  for _, text in ipairs(expected) do
    if not body:find(text, 1, true) then
      failure_count = failure_count + 1
      return
    end
  end
  success_count = success_count + 1
end

function done(summary, latency)
  local errors = summary.errors
  local total_successes = 0
  local total_failures = errors.connect + errors.read + errors.write
  for _, thread in ipairs(threads) do
    total_successes = total_successes + thread:get("success_count")
    total_failures = total_failures + thread:get("failure_count")
  end
  print(string.format("result %d %d %f %f %f", total_successes, total_failures, summary.duration / 1e6,
    latency:percentile(50) / 1e6, latency:percentile(99) / 1e6))
end
