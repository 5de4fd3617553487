--!strict
-- Passes and subscriptions have no receipt, so Roblox is asked. An unknown answer changes nothing, and is asked again.

local MarketplaceService = game:GetService("MarketplaceService")

local Claims = require(script.Parent.Claims)
local Http = require(script.Parent.Http)
local Saves = require(script.Parent.Saves)
local Signal = require(script.Parent.Signal)
local State = require(script.Parent.State)
local Types = require(script.Parent.Types)

local Ownership = {}

local function claim(context: Types.Context, presence: Types.Presence, name: string, product: string)
	local path = `/players/{Http.id(presence.player.UserId)}/ops`
	local wanted: Types.Claim =
		{ name = name, product = product, path = path, body = { once = name, product = product, in_game = true } }
	task.spawn(Claims.settle, context, presence, wanted, nil)
end

local function ask(context: Types.Context, presence: Types.Presence, what: string, call: () -> any): any
	local ok, answer = Http.try(call)
	if ok then
		return answer
	end
	presence.unknown = true
	Signal.complain(context, "unknown", `Roblox could not say whether {what} is owned: {answer}`, presence.player)
	return nil
end

function Ownership.passName(passId: number): string
	return `pass:{Http.id(passId)}`
end

function Ownership.grantPass(context: Types.Context, presence: Types.Presence, passId: number)
	local name = Ownership.passName(passId)
	if context.products[name] then
		claim(context, presence, name, name)
	end
end

-- True, false, or nil if Roblox could not say.
function Ownership.owns(context: Types.Context, presence: Types.Presence, passId: number): boolean?
	return presence.bought[passId]
		or ask(context, presence, Ownership.passName(passId), function(): boolean
			return MarketplaceService:UserOwnsGamePassAsync(presence.player.UserId, passId)
		end)
end

-- `IsSubscribed` stays true while a payment is due, so only the payment history counts.
function Ownership.checkSubscription(context: Types.Context, presence: Types.Presence, id: string)
	local since, product = context.subscriptions[id], `subscription:{id}`
	local history: { any }? = since
		and ask(context, presence, product, function(): any
			return MarketplaceService:GetUserSubscriptionPaymentHistoryAsync(presence.player, id)
		end)
	for _, cycle in history or {} :: { any } do
		local start = cycle.CycleStartTime.UnixTimestamp
		if cycle.PaymentStatus == Enum.SubscriptionPaymentStatus.Paid and start >= since then
			claim(context, presence, `{product}:{Http.id(start)}`, product)
		end
	end
end

function Ownership.check(context: Types.Context, presence: Types.Presence)
	presence.unknown = false
	for _, passId in context.passes do
		local held = Saves.held(context, presence)
		if
			held
			and not State.has(held.state, Ownership.passName(passId))
			and Ownership.owns(context, presence, passId)
		then
			Ownership.grantPass(context, presence, passId)
		end
	end
	for id in context.subscriptions do
		Ownership.checkSubscription(context, presence, id)
	end
end

return Ownership
