--!strict
-- What the client keeps in a player's data. It changes only together with the data, with no yield between,
-- so any saved copy of it says exactly what that copy of the data includes.

local HttpService = game:GetService("HttpService")

local Types = require(script.Parent.Types)

local State = {}

State.FORMAT = 1

function State.new(): Types.State
	return {
		format = State.FORMAT,
		id = HttpService:GenerateGUID(false),
		cursor = nil,
		owed = {},
		seen = {},
		complete = true,
		pending = {},
		skipped = 0,
		regained = {},
		repairs = 0,
	}
end

function State.find(context: Types.Context, data: Types.Data?): Types.State?
	local slots: any = data and data[context.field]
	return if type(slots) == "table" then slots[context.slot] else nil
end

-- The path of the first part of the live state that a saved copy lacks.
function State.dropped(context: Types.Context, live: Types.State, saved: Types.State?): string?
	if saved == nil or saved.id ~= live.id then
		return context.field
	end
	for key in live :: any do
		if (saved :: any)[key] == nil then
			return `{context.field}.{context.slot}.{key}`
		end
	end
	return nil
end

-- The service's own names are marked, as a caller's may read the same.
function State.nameOf(entry: Types.Entry): string
	return if entry.derived then `\1{entry.name}` else entry.name
end

function State.pendingIndex(state: Types.State, name: string): number?
	for index, claim in state.pending do
		if claim.name == name then
			return index
		end
	end
	return nil
end

function State.has(state: Types.State, name: string): boolean
	return table.find(state.seen, name) ~= nil or State.pendingIndex(state, name) ~= nil
end

-- A claim under way waits to find its name in a saved copy. Passes and subscriptions are claimed again on every join,
-- and with no service their names are the only proof.
local function mustStay(held: Types.Held, name: string): boolean
	return held.presence.claims[name] ~= nil
		or string.find(name, "^pass:") ~= nil
		or string.find(name, "^subscription:") ~= nil
end

function State.see(context: Types.Context, held: Types.Held, name: string)
	local state, index = held.state, 1
	if table.find(state.seen, name) == nil then
		table.insert(state.seen, name)
	end
	while #state.seen > context.keep and index < #state.seen do
		if mustStay(held, state.seen[index]) then
			index += 1
		else
			table.remove(state.seen, index)
			state.complete = false
		end
	end
end

function State.owes(state: Types.State, name: string): boolean
	for _, owed in state.owed do
		if State.nameOf(owed.entry) == name then
			return true
		end
	end
	return false
end

-- Whether this copy has dealt with an entry: its cursor has passed it and it is not owed.
-- A repair renumbers what the cursor means, so only a copy with as many repairs can tell.
function State.passed(state: Types.State, entry: Types.Entry, repairs: number): boolean
	local cursor = state.cursor
	return cursor ~= nil
		and state.repairs == repairs
		and cursor.seq >= entry.seq
		and not State.owes(state, State.nameOf(entry))
end

-- Whether a wipe took an entry from this data.
function State.skipped(state: Types.State, target: Types.Target): boolean
	return target.seq <= state.skipped
		and table.find(state.regained, target.seq) == nil
		and not State.has(state, target.name)
end

return State
