--!strict
-- Getting at a player's live data, and waiting until a saved copy shows something. Nothing else is proof.

local Signal = require(script.Parent.Signal)
local State = require(script.Parent.State)
local Types = require(script.Parent.Types)

local LOOK_SECONDS = 0.1
local RESAVE_SECONDS = 10

local Saves = {}

function Saves.isHere(context: Types.Context, presence: Types.Presence): boolean
	return context.present[presence.player.UserId] == presence
end

-- The second result says that the data will not come: the player has left, or the session has ended.
function Saves.held(context: Types.Context, presence: Types.Presence): (Types.Held?, boolean)
	local profiles = context.options.profiles
	if profiles == nil or not Saves.isHere(context, presence) then
		return nil, true
	end
	local data: any = profiles.data(presence.player)
	if not data then
		return nil, data == false
	end
	local state: any = State.find(context, data)
	if state == nil then
		state = State.new()
		data[context.field] = data[context.field] or {}
		data[context.field][context.slot] = state
		presence.changes += 1
	elseif state.format ~= State.FORMAT then
		Signal.complain(
			context,
			"unreadable",
			`{context.field} has format {state.format}, and is left as it is`,
			presence.player
		)
		return nil, true
	elseif not (state.owed and state.seen and state.pending and state.regained and state.skipped and state.repairs) then
		Signal.complain(
			context,
			"dropped",
			`part of {context.field} was lost when the data was saved or loaded`,
			presence.player
		)
		return nil, true
	end
	return { presence = presence, data = data, state = state }, false
end

-- Waits for the data to load.
function Saves.await(context: Types.Context, presence: Types.Presence): Types.Held?
	local held, over = Saves.held(context, presence)
	while held == nil and not over do
		task.wait(LOOK_SECONDS)
		held, over = Saves.held(context, presence)
	end
	return held
end

local function savedData(context: Types.Context, held: Types.Held): Types.Data?
	local saved = (context.options.profiles :: Types.Profiles).saved(held.presence.player)
	return if saved == held.data then nil else saved
end

function Saves.savedState(context: Types.Context, held: Types.Held): Types.State?
	return State.find(context, savedData(context, held))
end

-- The longer that saves take, the less often one is asked for: a profile library queues every request.
local function askForSave(context: Types.Context, presence: Types.Presence, waited: number)
	local interval = math.clamp(waited / 2, RESAVE_SECONDS, 120)
	if presence.changesAsked == presence.changes and os.clock() - presence.askedAt < interval then
		return
	end
	presence.changesAsked, presence.askedAt = presence.changes, os.clock()
	task.spawn(function()
		local ok, why = pcall((context.options.profiles :: Types.Profiles).save :: any, presence.player)
		if not ok then
			Signal.complain(context, "unavailable", `a save failed: {why}`, presence.player)
		end
	end)
end

-- Saves until `verdict` is true or false. False too if the data goes away first.
local function saveUntil(context: Types.Context, presence: Types.Presence, verdict: (Types.Held) -> boolean?): boolean
	local start = os.clock()
	while true do
		local held = Saves.held(context, presence)
		local result = if held then verdict(held) else false
		if result ~= nil then
			return result
		end
		askForSave(context, presence, os.clock() - start)
		task.wait(LOOK_SECONDS)
	end
end

-- Saves until a saved copy shows something.
function Saves.confirm(context: Types.Context, presence: Types.Presence, shows: (Types.State) -> boolean): boolean
	return saveUntil(context, presence, function(held: Types.Held): boolean?
		local saved = Saves.savedState(context, held)
		return if saved and State.dropped(context, held.state, saved) == nil and shows(saved) then true else nil
	end)
end

-- No handler runs before this holds: a grant that was saved without its cursor would be granted again.
function Saves.isProven(context: Types.Context, held: Types.Held): boolean
	return State.dropped(context, held.state, Saves.savedState(context, held)) == nil
end

function Saves.prove(context: Types.Context, presence: Types.Presence): boolean
	local start, copies = os.clock(), 0
	local last: Types.Data? = nil
	return saveUntil(context, presence, function(held: Types.Held): boolean?
		local saved = savedData(context, held)
		local dropped = State.dropped(context, held.state, State.find(context, saved))
		if dropped == nil then
			return true
		end
		copies, last = copies + (if saved == last then 0 else 1), saved
		-- The first copy is from before, and the second may have been under way.
		if copies >= 3 and os.clock() - start > RESAVE_SECONDS then
			Signal.complain(
				context,
				"dropped",
				`saved data lacks {dropped}: let the schema keep it; nothing is granted until then`
			)
			return false
		end
		return nil
	end)
end

return Saves
