--!strict
-- Rounds of delivery: one request for every player who wants one, and never two at once.
-- Also tells the service of grants that were made here while it was away.

local CatchUp = require(script.Parent.CatchUp)
local Http = require(script.Parent.Http)
local Saves = require(script.Parent.Saves)
local Signal = require(script.Parent.Signal)
local State = require(script.Parent.State)
local Types = require(script.Parent.Types)

local PLAYERS_PER_REQUEST = 200
local OWED_PER_REPORT = 1000
-- Keeps even a storm of joins well inside the game's 500 requests a minute.
local GAP_SECONDS = 1
local RETRY_SECONDS = 15

type Asked = { presence: Types.Presence, id: string, cursor: Types.Cursor? }

local Sync = {}

local function question(context: Types.Context, held: Types.Held): Types.Data
	local ask: Types.Data =
		{ player = Http.id(held.presence.player.UserId), profile = held.state.id, cursor = held.state.cursor }
	local saved = Saves.savedState(context, held)
	if saved and saved.cursor and saved.owed and #saved.owed <= OWED_PER_REPORT then
		local owed = {}
		for index, item in saved.owed do
			table.insert(owed, { seq = item.entry.seq, error = if index <= 10 then item.error else nil })
		end
		ask.saved = { cursor = saved.cursor, owed = owed }
	end
	return ask
end

local function proveThenWake(context: Types.Context, presence: Types.Presence)
	if not presence.proving then
		presence.proving = true
		if Saves.prove(context, presence) then
			Sync.wake(context, presence)
		end
		presence.proving = false
	end
end

-- An entry that is owed or passed over has no grant that would ask for a save, but support should see it soon.
local function saveAndReport(context: Types.Context, held: Types.Held)
	local seq = (held.state.cursor :: Types.Cursor).seq
	local function shows(saved: Types.State): boolean
		return saved.cursor ~= nil and saved.cursor.seq >= seq
	end
	if Saves.confirm(context, held.presence, shows) then
		Sync.wake(context, held.presence)
	end
end

local function answer(context: Types.Context, asked: Asked, part: any)
	local presence = asked.presence
	local held = Saves.held(context, presence)
	if held == nil or held.state.id ~= asked.id then
		return
	elseif part == nil or part.ok == nil then
		if part then
			Signal.complain(context, part.reason, part.message, presence.player)
		end
		CatchUp.retry(context, held)
		return
	end
	local state, owedBefore, pendingBefore = held.state, #held.state.owed, #held.state.pending
	if CatchUp.receive(context, held, asked.cursor, part.ok) then
		presence.validated = state
		-- The feed will not bring what is behind the cursor already.
		for index = #state.pending, 1, -1 do
			if (presence.reported[state.pending[index].name] or math.huge) <= (state.cursor :: Types.Cursor).seq then
				table.remove(state.pending, index)
			end
		end
	elseif Saves.isProven(context, held) then
		Sync.wake(context, presence)
	else
		task.spawn(proveThenWake, context, presence)
	end
	if #state.owed > owedBefore or #state.pending < pendingBefore then
		task.spawn(saveAndReport, context, held)
	end
end

local function round(context: Types.Context)
	context.round += 1
	local members: { Types.Presence } = {}
	local asked: { Asked } = {}
	local asks = {}
	for userId, presence in context.wanted do
		if #members == PLAYERS_PER_REQUEST then
			break
		end
		context.wanted[userId] = nil
		table.insert(members, presence)
		Signal.guard(context, presence.player, function()
			local held = Saves.held(context, presence)
			if held then
				table.insert(asks, question(context, held))
				table.insert(asked, { presence = presence, id = held.state.id, cursor = held.state.cursor })
			end
		end)
	end
	local body: any = if #asks > 0 then Http.send(context, "POST", "/delivery", { players = asks }).body else nil
	local parts: { any } = (body or {} :: any).players or {}
	for _, presence in members do
		presence.round, presence.validated = context.round, nil
	end
	for index, each in asked do
		local part: any = parts[index]
		if part and part.again then
			Sync.wake(context, each.presence)
			continue
		end
		Signal.guard(context, each.presence.player, function()
			answer(context, each, part)
		end)
		if part == nil or part.reason == "unavailable" or part.reason == "unresolved" then
			each.presence.retryAt = os.clock() + RETRY_SECONDS
		end
	end
end

function Sync.wake(context: Types.Context, presence: Types.Presence)
	if context.endpoint == nil or not Saves.isHere(context, presence) then
		return
	end
	context.wanted[presence.player.UserId], presence.retryAt = presence, nil
	if context.syncing then
		return
	end
	context.syncing = true
	task.defer(function()
		while next(context.wanted) do
			local start = os.clock()
			round(context)
			task.wait(GAP_SECONDS - (os.clock() - start))
		end
		context.syncing = false
	end)
end

-- Waits for a round that begins after this call. Returns the state that it brought up to date, if it did.
function Sync.await(context: Types.Context, presence: Types.Presence): Types.State?
	local before = context.round
	Sync.wake(context, presence)
	while presence.round <= before and Saves.isHere(context, presence) do
		task.wait(0.05)
	end
	return presence.validated
end

local function drainReports(context: Types.Context)
	while #context.unreported > 0 do
		local item = context.unreported[1]
		table.remove(context.unreported, 1)
		local reply = Http.send(context, "POST", item.claim.path, item.claim.body)
		local entry = Http.entry(reply)
		if entry then
			item.presence.reported[item.claim.name] = entry.seq
			Sync.wake(context, item.presence)
		elseif reply.final then
			local why = `{item.claim.name} was granted here, and the service will not record it: {reply.message}`
			Signal.complain(context, reply.reason or "refused", why, item.presence.player)
		else
			table.insert(context.unreported, item)
		end
		task.wait(if reply.final then GAP_SECONDS / 2 else RETRY_SECONDS)
	end
	context.reporting = false
end

-- Goes on after the player leaves. If the server ends first, the claim is still in their data for the next one.
function Sync.report(context: Types.Context, presence: Types.Presence, claim: Types.Claim)
	table.insert(context.unreported, { presence = presence, claim = claim })
	if not context.reporting then
		context.reporting = true
		task.defer(drainReports, context)
	end
end

-- Lets the old id list forget without the client forgetting, and picks up where the last server left off.
function Sync.join(context: Types.Context, held: Types.Held, oldNames: { string })
	for _, name in oldNames do
		if #held.state.seen < context.keep then
			State.see(context, held, name)
		end
	end
	for _, claim in held.state.pending do
		Sync.report(context, held.presence, claim)
	end
	-- Support may have refunded what is owed, so where the service can be asked, its feed comes first.
	if not (context.endpoint and context.up) then
		CatchUp.retry(context, held)
	end
	Sync.wake(context, held.presence)
end

return Sync
