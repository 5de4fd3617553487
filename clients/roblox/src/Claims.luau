--!strict
-- Seeing a purchase, pass or reward through. Success means that a saved copy of the data has it.
-- Roblox has no timed retry, so this keeps trying for as long as the player stays.

local CatchUp = require(script.Parent.CatchUp)
local Http = require(script.Parent.Http)
local Saves = require(script.Parent.Saves)
local Signal = require(script.Parent.Signal)
local State = require(script.Parent.State)
local Sync = require(script.Parent.Sync)
local Types = require(script.Parent.Types)

local LONGEST_PAUSE_SECONDS = 30

local Claims = {}

local function confirmName(context: Types.Context, presence: Types.Presence, name: string): boolean
	return Saves.confirm(context, presence, function(saved: Types.State): boolean
		return State.has(saved, name)
	end)
end

-- Notes a grant that the service may not have. The name stays pending until the feed has passed it.
local function noteLocal(context: Types.Context, held: Types.Held, claim: Types.Claim)
	CatchUp.note(context, held, claim.name)
	if context.endpoint and context.products[claim.product] then
		table.insert(held.state.pending, claim)
		Sync.report(context, held.presence, claim)
	end
end

local function grantHere(context: Types.Context, held: Types.Held, claim: Types.Claim): boolean
	local body = claim.body
	local entry: Types.Entry =
		{ seq = 0, name = claim.name, grants = claim.product, args = body.args, in_game = true, receipt = nil }
	if body.PurchaseId then
		entry.receipt = {
			place = body.PlaceIdWherePurchased,
			spent = body.CurrencySpent,
			currency = body.CurrencyType,
			channel = body.ProductPurchaseChannel,
		}
	end
	local failure = CatchUp.handle(context, held, entry, false)
	if failure then
		Signal.complain(
			context,
			"refused",
			`{claim.name} (product {claim.product}) failed: {failure}`,
			held.presence.player
		)
		return false
	end
	noteLocal(context, held, claim)
	return confirmName(context, held.presence, claim.name)
end

-- What the data alone can decide; nil if it takes the service. `entry` is the claim's, once `valid` has been delivered to.
local function decideHere(
	context: Types.Context,
	held: Types.Held,
	claim: Types.Claim,
	entry: Types.Entry?,
	valid: Types.State?
): boolean?
	local state = held.state
	CatchUp.retry(context, held)
	if State.owes(state, claim.name) and Saves.isProven(context, held) then
		return false
	elseif CatchUp.knows(context, held, claim.name) then
		-- Old code granted it since this player's data was loaded.
		if not State.has(state, claim.name) then
			noteLocal(context, held, claim)
		end
		return confirmName(context, held.presence, claim.name)
	elseif entry and valid == state and State.passed(state, entry, state.repairs) then
		local repairs = state.repairs
		return Saves.confirm(context, held.presence, function(saved: Types.State): boolean
			return State.passed(saved, entry, repairs)
		end)
	end
	return nil
end

local function needsDelivery(context: Types.Context, entry: Types.Entry): boolean
	local product = entry.grants
	return product ~= nil and (entry.in_game or context.products[product] ~= nil or context.options.legacy ~= nil)
end

local function pursue(
	context: Types.Context,
	presence: Types.Presence,
	claim: Types.Claim,
	ready: (() -> boolean)?
): boolean
	local entry: Types.Entry? = nil
	local valid: Types.State? = nil
	local hasHandler = context.products[claim.product] ~= nil
	local stuck, pause = hasHandler and not (context.endpoint and context.up), 0
	while Saves.isHere(context, presence) do
		local held = Saves.await(context, presence)
		if held and #held.state.owed > 0 and presence.round == 0 and context.endpoint and context.up then
			-- Support may have refunded what is owed.
			Sync.await(context, presence)
			continue
		elseif held then
			local decided = decideHere(context, held, claim, entry, valid)
			if decided ~= nil then
				return decided
			elseif (entry or stuck) and not Saves.isProven(context, held) then
				if not Saves.prove(context, presence) then
					return false
				end
				stuck = stuck and entry == nil
				continue
			elseif stuck and hasHandler and (held.state.complete or context.endpoint == nil) then
				return grantHere(context, held, claim)
			end
		elseif context.options.profiles then
			return false
		end
		if stuck then
			task.wait(pause)
			pause = math.min(pause * 2 + 1, LONGEST_PAUSE_SECONDS)
		end
		-- A feed that was up to date and lacked the entry means that the ledger has changed: ask afresh.
		if entry == nil or valid then
			stuck = ready ~= nil and not ready()
			if stuck then
				continue
			end
			local reply = Http.send(context, "POST", claim.path, claim.body)
			entry, valid = Http.entry(reply), nil
			if entry and not needsDelivery(context, entry) then
				return true
			elseif entry == nil and reply.final or held == nil and entry then
				local why = if entry then "it needs a handler, and the shop has no `profiles`" else reply.message
				Signal.complain(
					context,
					reply.reason or "refused",
					`{claim.name} was not granted: {why}`,
					presence.player
				)
				return false
			end
			stuck = entry == nil
		else
			valid = Sync.await(context, presence)
			stuck = valid == nil and context.wanted[presence.player.UserId] == nil
		end
	end
	return false
end

-- A second call for the same name waits for the first. `ready` must succeed before each request.
function Claims.settle(
	context: Types.Context,
	presence: Types.Presence,
	claim: Types.Claim,
	ready: (() -> boolean)?
): boolean
	local running = presence.claims[claim.name]
	if running == nil then
		local started: { granted: boolean? } = { granted = nil }
		running, presence.claims[claim.name] = started, started
		local granted = false
		Signal.guard(context, presence.player, function()
			granted = pursue(context, presence, claim, ready)
		end)
		started.granted, presence.claims[claim.name] = granted, nil
	end
	while running.granted == nil do
		task.wait(0.1)
	end
	return running.granted == true
end

return Claims
