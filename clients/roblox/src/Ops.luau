--!strict
-- Ops and reads on the data that the service holds. "Could not tell" is never "no".

local HttpService = game:GetService("HttpService")

local Http = require(script.Parent.Http)
local Types = require(script.Parent.Types)

local TRIES = 3

local Ops = {}

-- An op has a name, so repeating it is safe.
local function send(context: Types.Context, method: string, userId: number, path: string, body: any): Types.Reply
	local reply = Http.send(context, method, `/players/{Http.id(userId)}{path}`, body)
	local inDoubt = reply.reason == "unresolved"
	for try = 2, TRIES do
		if not reply.final then
			task.wait(try - 1)
			reply = Http.send(context, method, `/players/{Http.id(userId)}{path}`, body)
			inDoubt = inDoubt or reply.reason == "unresolved"
		end
	end
	if inDoubt and not reply.final then
		reply.reason = "unresolved"
	end
	return reply
end

-- Returns `applied` or `replayed`, or else the reason and its message.
function Ops.apply(context: Types.Context, userId: number, op: Types.Data): (string, string?)
	if type(op.once) ~= "string" or op.once == "" then
		return "invalid", "an op needs a name"
	end
	local reply = send(context, "POST", userId, "/ops", op)
	return reply.reason or reply.body.outcome, if reply.reason then reply.message else nil
end

function Ops.didApply(context: Types.Context, userId: number, name: string): (boolean?, string?)
	if type(name) ~= "string" or name == "" then
		return nil, "invalid"
	end
	local reply = send(context, "GET", userId, `/once?name={HttpService:UrlEncode(name)}`, nil)
	return reply.body and reply.body.applied, reply.reason
end

function Ops.balance(context: Types.Context, userId: number, path: string): (any, string?)
	local reply = send(context, "GET", userId, "", nil)
	if reply.reason then
		return nil, reply.reason
	end
	local value: any = reply.body.data
	for _, key in string.split(path, ".") do
		value = if type(value) == "table" then value[key] else nil
	end
	-- Nil is for "could not tell".
	return value or false, nil
end

return Ops
