--!strict
-- A request always returns, within a time limit, and never throws.

local HttpService = game:GetService("HttpService")

local Signal = require(script.Parent.Signal)
local Types = require(script.Parent.Types)

-- The service answers within 4 s.
local TIMEOUT_SECONDS = 6

-- Any other answer may come from a wrong key or URL, or from something in between, and counts as an outage.
local FINAL = { "invalid", "mismatch", "refused", "unknown_product", "too_large" }

local Http = {}

-- As text, since JSON may spell a large number with an exponent.
function Http.id(id: Types.Id): string
	return if type(id) == "number" then string.format("%d", id) else id
end

-- Calls something that may throw or never return.
function Http.try(call: () -> any): (boolean, any)
	local caller = coroutine.running()
	local result: { any }? = nil
	local waiting = false
	local function finish(ok: boolean, value: any)
		result = result or { ok, value }
		if waiting then
			waiting = false
			task.spawn(caller)
		end
	end
	task.spawn(function()
		finish(pcall(call))
	end)
	if result == nil then
		waiting = true
		task.delay(TIMEOUT_SECONDS, finish, false, `no answer in {TIMEOUT_SECONDS} s`)
		coroutine.yield()
	end
	local outcome: any = result
	return outcome[1], outcome[2]
end

local function authorization(endpoint: Types.Endpoint): any
	if endpoint.key then
		return `Bearer {endpoint.key}`
	end
	local secret: any = if type(endpoint.secret) == "string"
		then HttpService:GetSecret(endpoint.secret)
		else endpoint.secret
	return secret:AddPrefix("Bearer ")
end

local function exchange(endpoint: Types.Endpoint, method: string, path: string, text: string?): Types.Reply
	local sent, response = Http.try(function()
		return HttpService:RequestAsync({
			Url = `{endpoint.url}/v1/games/{endpoint.game}{path}`,
			Method = method,
			Headers = { Authorization = authorization(endpoint), ["Content-Type"] = "application/json" },
			Body = text,
		})
	end)
	if not sent then
		return { body = nil, reason = "unresolved", message = tostring(response), final = false }
	end
	local decoded, body = pcall(function(): any
		return HttpService:JSONDecode(response.Body)
	end)
	local answer: any = if decoded and type(body) == "table" then body else nil
	if answer and response.StatusCode == 200 then
		return { body = answer, reason = nil, message = "", final = true }
	elseif answer and type(answer.reason) == "string" then
		local final = table.find(FINAL, answer.reason) ~= nil
		return { body = nil, reason = answer.reason, message = tostring(answer.message), final = final }
	end
	return { body = nil, reason = "unresolved", message = `HTTP {response.StatusCode}`, final = false }
end

function Http.send(context: Types.Context, method: string, path: string, body: any): Types.Reply
	local endpoint = context.endpoint
	if endpoint == nil then
		return { body = nil, reason = "unavailable", message = "this shop runs with no service", final = true }
	end
	local encoded, text = pcall(function(): string?
		return if body then HttpService:JSONEncode(body) else nil
	end)
	if not encoded then
		return { body = nil, reason = "invalid", message = `the request is not JSON: {text}`, final = true }
	end
	local reply = exchange(endpoint, method, path, text)
	context.up = reply.final or reply.reason == "in_use"
	if reply.reason == "unauthorized" or reply.reason == "forbidden" then
		Signal.complain(context, "unauthorized", `the service does not take the secret as a game key: {reply.message}`)
	elseif not context.up then
		Signal.complain(context, "unavailable", `the service cannot be used: {reply.message}`)
	end
	return reply
end

function Http.entry(reply: Types.Reply): Types.Entry?
	return if reply.reason then nil else reply.body.entry
end

return Http
