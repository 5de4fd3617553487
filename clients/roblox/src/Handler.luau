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

-- Lists the paths of what a DataStore would refuse or drop, each with what is wrong.
local function findFlaws(value: any, path: { any }, within: { [any]: boolean }, flaws: { string })
	local kind = type(value)
	local flaw: string? = nil
	if kind == "table" and not within[value] then
		local size = 0
		within[value] = true
		for key, inner in value :: Types.Data do
			size += 1
			table.insert(path, if type(key) == "string" or type(key) == "number" then key else tostring(key))
			findFlaws(inner, path, within, flaws)
			table.remove(path)
		end
		within[value] = nil
		local length = #(value :: { any })
		flaw = if length > 0 and length ~= size then "is a list with gaps or with names in it" else nil
	elseif kind == "string" then
		flaw = if utf8.len(value) then nil else "is not UTF-8"
	elseif kind == "number" then
		flaw = if value - value == 0 then nil else "is not a finite number"
	elseif kind ~= "boolean" and kind ~= "buffer" then
		flaw = `is a {if kind == "table" then "cycle" else typeof(value)}`
	end
	if flaw then
		table.insert(flaws, `{table.concat(path, ".")} {flaw}`)
	end
end

-- Returns why it failed, or nil. If it yields, it is left running.
function Handler.start(work: () -> ...any): (string?, thread?)
	local thread = coroutine.create(work)
	local ok, result, why = coroutine.resume(thread)
	if coroutine.status(thread) ~= "dead" then
		return nil, thread
	elseif not ok then
		return tostring(result), nil
	end
	return if result == false then tostring(why or "it refused") else nil, nil
end

local function call(work: () -> ...any): string?
	local failure, waiting = Handler.start(work)
	if waiting then
		task.cancel(waiting)
	end
	return if waiting then "it yielded; use task.spawn for anything that waits" else failure
end

local function flawsOf(context: Types.Context, data: Types.Data): { string }
	local flaws: { string } = {}
	findFlaws(data, { "data" }, {}, flaws)
	local validate = context.options.validate
	local failure = call(function(): ...any
		if #HttpService:JSONEncode(data) > DATA_BYTES then
			return false, "the data is too large to save"
		elseif validate then
			return validate(data)
		end
		return nil
	end)
	if failure then
		table.insert(flaws, failure)
	end
	return flaws
end

-- Returns why it failed, or nil.
function Handler.run(context: Types.Context, data: Types.Data, work: () -> ...any): string?
	local tables: { [Types.Data]: Types.Data } = {}
	remember(data, tables)
	local before, ours = flawsOf(context, data), data[context.field]
	local failure = call(work)
	-- A handler that resets the data must not take the cursor with it.
	data[context.field] = ours
	-- Flaws that the data had already are not this handler's, and must not stop the sale.
	local after = if failure then before else flawsOf(context, data)
	if #after > #before then
		failure = table.concat(after, "; ")
	end
	if failure then
		restore(tables)
	end
	return failure
end

return Handler
