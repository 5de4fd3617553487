--!strict
-- Catching the game's copy of the data up with the ledger. A handler runs and the state moves with no yield between,
-- so a save holds both or neither.
--
-- The copy includes the entries up to its cursor, but for those that it is owed. It may also include pending entries,
-- which the ledger does not have yet. A stored entry with a pending one's name is its twin, and is passed over.
-- A session's copy in the core does the same, and both run the cases in `tests/catch-up.json`.

local Handler = require(script.Parent.Handler)
local Legacy = require(script.Parent.Legacy)
local Saves = require(script.Parent.Saves)
local Signal = require(script.Parent.Signal)
local State = require(script.Parent.State)
local Types = require(script.Parent.Types)

local CatchUp = {}

function CatchUp.knows(context: Types.Context, held: Types.Held, name: string): boolean
	return State.has(held.state, name) or Legacy.has(context, held, name)
end

function CatchUp.note(context: Types.Context, held: Types.Held, name: string)
	State.see(context, held, name)
	held.presence.changes += 1
	Signal.guard(context, held.presence.player, function()
		Legacy.add(context, held, name)
	end)
end

-- The entry that a handler sees: a refund or a redelivery shows the product of the entry that it is about.
local function forHandler(entry: Types.Entry): Types.Entry
	local shown, target = table.clone(entry), entry.target
	if target then
		shown.grants, shown.args = target.grants, target.args
	end
	return shown
end

local function originOf(entry: Types.Entry): number
	return if entry.target then entry.target.seq else entry.seq
end

-- Tells the game and the service, once a saved copy has the entry.
local function announce(context: Types.Context, held: Types.Held, entry: Types.Entry)
	local presence, repairs, name = held.presence, held.state.repairs, State.nameOf(entry)
	task.defer(function()
		local saved = Saves.confirm(context, presence, function(state: Types.State): boolean
			return State.has(state, name) or (entry.seq > 0 and State.passed(state, entry, repairs))
		end)
		if saved and entry.refunds == nil then
			context.granted.fire(presence.player, entry)
		end
		context.wake(presence)
	end)
end

-- Its effect is outside the data and cannot be put back, so it may yield. From then on it counts as done.
local function runTransient(context: Types.Context, player: Player, transient: any, entry: Types.Entry): string?
	local hasYielded = false
	local failure = Handler.start(function(): ...any
		local ok, result, why = pcall(transient, player, entry)
		local failed, cause = not ok or result == false, if ok then why else result
		if failed and hasYielded then
			Signal.complain(
				context,
				"failed",
				`{entry.name} failed after it yielded, and will not run again: {cause}`,
				player
			)
		end
		return not failed, cause
	end)
	hasYielded = true
	return failure
end

-- Runs an entry's handler, if it has one. Returns why it failed, or nil. `again` means after a rollback.
function CatchUp.handle(context: Types.Context, held: Types.Held, entry: Types.Entry, again: boolean): string?
	local shown = forHandler(entry)
	local product: Types.Product? = context.products[shown.grants or ""]
	if product == nil then
		return if entry.in_game and shown.grants then "no handler is registered" else nil
	end
	local handler = if entry.refunds then product.revoke else product.grant
	local transient, already = product.transient, product.already
	local ran = false
	local failure: string? = nil
	if handler then
		failure = Handler.run(context, held.data, function(): ...any
			ran = entry.refunds ~= nil or not (already and already(held.data))
			if ran then
				return handler(held.data, shown)
			end
			return nil
		end)
	elseif transient and not again and entry.target == nil then
		ran, failure = true, runTransient(context, held.presence.player, transient, shown)
	end
	if ran and failure == nil then
		announce(context, held, shown)
	end
	return failure
end

local function isTargetOwed(state: Types.State, entry: Types.Entry): boolean
	for _, owed in state.owed do
		if originOf(owed.entry) == originOf(entry) then
			return true
		end
	end
	return false
end

local function forgive(state: Types.State, matches: (Types.Entry) -> boolean)
	for index = #state.owed, 1, -1 do
		if matches(state.owed[index].entry) then
			table.remove(state.owed, index)
		end
	end
end

-- The entry that a refund takes back. One that leaves the goods names no product.
local function takenBack(entry: Types.Entry): Types.Target?
	local target = entry.target
	return if entry.refunds and target and target.grants then target else nil
end

-- A refund of what this data never received ends both. The receipt is then known, and so is never granted here.
local function cancel(context: Types.Context, held: Types.Held, target: Types.Target)
	forgive(held.state, function(owed: Types.Entry): boolean
		return originOf(owed) == target.seq
	end)
	if string.match(target.name, "^receipt:") then
		CatchUp.note(context, held, target.name)
	end
end

local function attempt(context: Types.Context, held: Types.Held, entry: Types.Entry, again: boolean): string?
	local state, target = held.state, entry.target
	if entry.dismisses then
		forgive(state, function(owed: Types.Entry): boolean
			return owed.seq == entry.dismisses
		end)
		return nil
	elseif CatchUp.knows(context, held, State.nameOf(entry)) then
		return nil
	elseif target == nil then
		return CatchUp.handle(context, held, entry, again)
	end
	if isTargetOwed(state, entry) then
		-- A redelivery has nothing to add to what is owed already.
		if takenBack(entry) then
			cancel(context, held, target)
		end
		return nil
	end
	local lacks = State.skipped(state, target) and not Legacy.has(context, held, target.name)
	local isDue = if entry.refunds then not lacks else lacks
	return if isDue then CatchUp.handle(context, held, entry, again) else nil
end

local function owing(entry: Types.Entry, why: string): Types.Owed
	-- Only what a later try needs goes into the player's data.
	local kept: Types.Entry = {
		seq = entry.seq,
		name = entry.name,
		derived = entry.derived,
		kind = entry.kind,
		grants = entry.grants,
		args = entry.args,
		in_game = entry.in_game,
		receipt = entry.receipt,
		refunds = entry.refunds,
		target = entry.target,
	}
	return { entry = kept, error = string.gsub(string.sub(why, 1, 200), "[^ -~]", "?") }
end

-- Deals with an entry, or lists it as owed.
local function take(context: Types.Context, held: Types.Held, entry: Types.Entry, again: boolean)
	local state, name, target = held.state, State.nameOf(entry), entry.target
	-- The game's `legacy` function may throw. The entry is then owed, as for any other failure.
	local _, failure = pcall(attempt, context, held, entry, again)
	if failure then
		table.insert(state.owed, owing(entry, tostring(failure)))
		local what = `{entry.name} (product {forHandler(entry).grants}) is owed: {failure}`
		Signal.complain(context, "owed", what, held.presence.player)
		return
	end
	local regains = entry.refunds == nil and not isTargetOwed(state, entry)
	if regains and originOf(entry) <= state.skipped and table.find(state.regained, originOf(entry)) == nil then
		table.insert(state.regained, originOf(entry))
	end
	if regains and target and string.match(target.name, "^receipt:") then
		CatchUp.note(context, held, target.name)
	end
	-- The buyer of a gift is granted nothing, and its receipt is not done until the recipient's write is.
	if entry.grants or target or entry.kind == "Ledger.Imported" then
		CatchUp.note(context, held, name)
	end
	local pending = State.pendingIndex(state, name)
	if pending then
		table.remove(state.pending, pending)
	end
end

-- Tries the owed entries again, oldest first, but for those that are about to be `ended`.
function CatchUp.retry(context: Types.Context, held: Types.Held, ended: { [number]: boolean }?)
	if #held.state.owed == 0 or not Saves.isProven(context, held) then
		return
	end
	local owed = held.state.owed
	held.state.owed = {}
	for _, item in owed do
		if ended and ended[item.entry.seq] then
			table.insert(held.state.owed, item)
		else
			take(context, held, item.entry, false)
		end
	end
end

local function isAt(state: Types.State, cursor: Types.Cursor?): boolean
	local live = state.cursor
	return live ~= nil and cursor ~= nil and live.seq == cursor.seq and live.id == cursor.id
end

local function begin(context: Types.Context, held: Types.Held, feed: any)
	local state = held.state
	state.cursor, state.skipped = feed.start, feed.start.seq
	for _, entry in feed.owed :: { Types.Entry } do
		table.insert(state.owed, owing(entry, "it has not been tried yet"))
	end
	if state.skipped > 0 then
		state.complete = false
		local why =
			`the profile had no cursor, so it starts after entry {state.skipped}; support can redeliver earlier ones`
		Signal.complain(context, "skipped", why, held.presence.player)
	end
end

-- The seqs that a feed refunds or dismisses.
local function endedIn(entries: { any }): { [number]: boolean }
	local ended: { [number]: boolean } = {}
	for _, fed in entries do
		local target = takenBack(fed.entry)
		local seq: number? = if target then target.seq else fed.entry.dismisses
		if seq then
			ended[seq] = true
		end
	end
	return ended
end

-- In doubt it says yes, since the game's `legacy` function may throw. The entry then takes the usual way.
local function isKnown(context: Types.Context, held: Types.Held, entry: Types.Entry): boolean
	local ok, knows = pcall(CatchUp.knows, context, held, State.nameOf(entry))
	return not ok or knows
end

-- Takes the service's answer to the cursor `asked`. False if entries remain that it could not run.
function CatchUp.receive(context: Types.Context, held: Types.Held, asked: Types.Cursor?, feed: any): boolean
	local state = held.state
	if feed.start and state.cursor == nil then
		begin(context, held, feed)
		held.presence.changes += 1
	elseif feed.repair and isAt(state, asked) then
		state.cursor, state.skipped = feed.repair, math.min(state.skipped, feed.repair.seq)
		state.repairs += 1
		held.presence.changes += 1
	end
	local previous: Types.Cursor? = feed.start or feed.repair or asked
	if not Saves.isProven(context, held) then
		return isAt(state, previous) and #feed.entries == 0 and #state.owed == 0
	end
	local ended = endedIn(feed.entries)
	if not feed.more then
		CatchUp.retry(context, held, ended)
	end
	for _, fed in feed.entries :: { any } do
		if isAt(state, previous) then
			if ended[fed.entry.seq] and not isKnown(context, held, fed.entry) then
				-- It is passed over as owed, and a later entry of this feed ends that.
				table.insert(state.owed, owing(fed.entry, "it has been ended"))
			else
				take(context, held, fed.entry, fed.again)
			end
			state.cursor = fed.cursor
			held.presence.changes += 1
		end
		previous = fed.cursor
	end
	return isAt(state, previous) and not feed.more
end

return CatchUp
