--!strict
-- A handler changes the data wholly or not at all. If it throws, yields, refuses or leaves something that a DataStore
-- cannot hold, every table is put back in place, so the game's references into the data stay good.

local HttpService = game:GetService("HttpService")

local Types = require(script.Parent.Types)

-- A DataStore value holds 4,194,304 bytes, and the profile library adds its own fields.
local DATA_BYTES = 4_150_000

local Handler = {}

local function remember(value: Types.Data, tables: { [Types.Data]: Types.Data })
	tables[value] = table.clone(value)
	for _, inner in value do
		if type(inner) == "table" and tables[inner] == nil then
			remember(inner, tables)
		end
	end
end

local function restore(tables: { [Types.Data]: Types.Data })
	for live, was in tables do
		if not table.isfrozen(live) then
			table.clear(live)
			for key, value in was do
				live[key] = value
			end
		end
	end
end

-- Returns the path to a value that cannot be stored, and what is wrong with it.
local function flaw(value: any, within: { [any]: boolean }): string?
	local kind = type(value)
	if kind == "table" and not within[value] then
		within[value] = true
		for key, inner in value :: Types.Data do
			local found = flaw(inner, within)
			if found then
				return `.{key}{found}`
			end
		end
		within[value] = nil
		return nil
	elseif kind == "string" then
		return if utf8.len(value) then nil else " is not UTF-8"
	elseif kind == "number" then
		return if value - value == 0 then nil else " is not a finite number"
	end
	return if kind == "boolean" or kind == "buffer"
		then nil
		else ` is a {if kind == "table" then "cycle" else typeof(value)}`
end

local function unstorable(context: Types.Context, data: Types.Data): string?
	local found = flaw(data, {})
	if found then
		return `data{found}`
	elseif #HttpService:JSONEncode(data) > DATA_BYTES then
		return "the data is too large to save"
	end
	local validate = context.options.validate
	if validate then
		local ok, why = validate(data)
		return if ok then nil else why or "the data fails `validate`"
	end
	return nil
end

local function call(work: () -> ...any): string?
	local thread = coroutine.create(work)
	local ok, result, why = coroutine.resume(thread)
	if coroutine.status(thread) ~= "dead" then
		task.cancel(thread)
		return "it yielded; use task.spawn for anything that waits"
	elseif not ok then
		return tostring(result)
	end
	return if result == false then tostring(why or "it refused") else nil
end

local function check(context: Types.Context, data: Types.Data): string?
	return call(function(): (boolean, string?)
		local why = unstorable(context, data)
		return why == nil, why
	end)
end

-- Returns why it failed, or nil.
function Handler.run(context: Types.Context, data: Types.Data, work: () -> ...any): string?
	local tables: { [Types.Data]: Types.Data } = {}
	remember(data, tables)
	-- A flaw that the data had already is not this handler's, and must not stop the sale.
	local flawBefore = check(context, data)
	local ours = data[context.field]
	local failure = call(work)
	-- A handler that resets the data must not take the cursor with it.
	data[context.field] = ours
	failure = failure or (if flawBefore then nil else check(context, data))
	if failure then
		restore(tables)
	end
	return failure
end

return Handler
