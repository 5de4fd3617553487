--!strict
-- The game's old list of granted PurchaseIds. It is read before every grant and added to with every grant,
-- so servers with the old code and the new can overlap.

local Types = require(script.Parent.Types)

local Legacy = {}

local PREFIX = "receipt:"
-- Above the cap of any old code, which trims the list its own way.
local LONGEST = 1000
-- A game on Ledger chooses its own Once names. These are the ones in Ledger's manual.
local LEDGER_PREFIXES = { "receipt:", "order:", "" }

local function open(context: Types.Context, held: Types.Held): (any, string)
	local setting: any = context.options.legacy
	if setting == nil then
		return nil, "array"
	end
	local at: any = if type(setting) == "table" then setting.at else setting
	local shape: string? = if type(setting) == "table" then setting.shape else nil
	local list: any = held.data
	if type(at) == "function" then
		list = (at :: any)(held.data, held.presence.player)
	else
		for _, key in string.split(at, ".") do
			list[key] = list[key] or {}
			list = list[key]
		end
		shape = shape or (if string.match(at, "_Received$") then "ledger" else nil)
	end
	if list and (shape == "idsOrder" or list.Ids or list.Order) then
		list.Ids = list.Ids or {}
		list.Order = list.Order or {}
		return list, "idsOrder"
	end
	list = list and (list.receipts or list)
	return list, shape or (if list and #list == 0 and next(list) then "set" else "array")
end

local function ledgerPrefixes(context: Types.Context): { string }
	local setting: any = context.options.legacy
	local prefix: string? = if type(setting) == "table" then setting.prefix else nil
	return if prefix then { prefix } else LEDGER_PREFIXES
end

-- The PurchaseId is what follows the prefix, or else the last colon.
local function ledgerId(context: Types.Context, key: string): string?
	local start = `o:{ledgerPrefixes(context)[1]}`
	if string.sub(key, 1, #start) == start then
		return string.sub(key, #start + 1)
	end
	return if string.match(key, "^o:") then string.match(key, "[^:]+$") else nil
end

-- The names of the purchases in the list.
function Legacy.names(context: Types.Context, held: Types.Held): { string }
	local list, shape = open(context, held)
	local names: { string } = {}
	for key, value in (if shape == "idsOrder" then list.Ids else list or {}) :: Types.Data do
		local id: any = if type(key) == "string" then key else value
		if shape == "ledger" then
			id = ledgerId(context, id)
		end
		if id then
			table.insert(names, PREFIX .. tostring(id))
		end
	end
	return names
end

function Legacy.has(context: Types.Context, held: Types.Held, name: string): boolean
	return table.find(Legacy.names(context, held), name) ~= nil
end

local function push(list: { string }, id: string): string?
	table.insert(list, id)
	return if #list > LONGEST then table.remove(list, 1) else nil
end

function Legacy.add(context: Types.Context, held: Types.Held, name: string)
	local id: string? = string.match(name, `^{PREFIX}(.+)`)
	local list, shape = open(context, held)
	if not id or list == nil or Legacy.has(context, held, name) then
		return
	elseif shape == "idsOrder" then
		list.Ids[id] = true
		list.Ids[push(list.Order, id) or ""] = nil
	elseif shape == "set" then
		list[id] = true
	elseif shape == "array" then
		push(list, id)
	else
		for _, prefix in ledgerPrefixes(context) do
			list[`o:{prefix}{id}`] = os.time()
		end
	end
end

return Legacy
