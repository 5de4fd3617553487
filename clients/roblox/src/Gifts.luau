--!strict
-- A receipt names no recipient, and the service binds it to the newest intent. So a buyer has one gift under way
-- at a time, and the intent of a dismissed prompt is withdrawn before any other gift request is sent.

local HttpService = game:GetService("HttpService")
local MarketplaceService = game:GetService("MarketplaceService")

local Http = require(script.Parent.Http)
local Saves = require(script.Parent.Saves)
local Types = require(script.Parent.Types)

-- How long a prompt may go without its result, or a purchase without its receipt, before it is given up on.
local PROMPT_SECONDS = 120
-- Roblox repeats old receipts on a join. A receipt during a later prompt is that prompt's.
local JOIN_SECONDS = 10

local Gifts = {}

local function pathOf(presence: Types.Presence, link: string): string
	return `/players/{Http.id(presence.player.UserId)}/gifts/{link}`
end

local function underWay(presence: Types.Presence): Types.Prompt?
	local prompt = presence.prompt
	local isWaiting = prompt and (prompt.open or not prompt.received) and os.clock() - prompt.at < PROMPT_SECONDS
	return if isWaiting then prompt else nil
end

-- Sends the withdrawals of one buyer, or of all. False if one is still unsent.
function Gifts.withdraw(context: Types.Context, buyer: number?): boolean
	for path, owner in table.clone(context.withdrawals) do
		if buyer == nil or buyer == owner then
			if not Http.send(context, "DELETE", path, nil).final then
				return false
			end
			context.withdrawals[path] = nil
		end
	end
	return true
end

local function dismiss(context: Types.Context, presence: Types.Presence, prompt: Types.Prompt)
	context.withdrawals[pathOf(presence, prompt.link)], presence.prompt = presence.player.UserId, nil
	task.spawn(Gifts.withdraw, context, presence.player.UserId)
end

function Gifts.prompt(
	context: Types.Context,
	presence: Types.Presence,
	productId: number,
	recipient: number
): (boolean, string?)
	local product = Http.id(productId)
	if underWay(presence) or presence.giftsInFlight > 0 then
		return false, "another gift is still under way"
	end
	local link = string.sub(string.gsub(HttpService:GenerateGUID(false), "-", ""), -16)
	local prompt: Types.Prompt = { product = product, link = link, open = true, received = false, at = os.clock() }
	presence.prompt = prompt
	local gives: string? = context.gifts[product]
	local intent =
		{ to = Http.id(recipient), product = product, gives = gives, in_game = context.products[gives or ""] ~= nil }
	if not Gifts.withdraw(context, presence.player.UserId) then
		presence.prompt = nil
		return false, "the service cannot be reached"
	end
	local reply = Http.send(context, "PUT", pathOf(presence, link), intent)
	if reply.reason or presence.giftsInFlight > 0 or not Saves.isHere(context, presence) then
		dismiss(context, presence, prompt)
		return false, if reply.reason then reply.message else "another gift is still under way"
	end
	MarketplaceService:PromptProductPurchase(presence.player, productId)
	return true, nil
end

function Gifts.promptFinished(context: Types.Context, presence: Types.Presence, productId: number, purchased: boolean)
	local prompt = presence.prompt
	if prompt and prompt.open and prompt.product == Http.id(productId) then
		prompt.open, prompt.at = false, os.clock()
		if not purchased then
			dismiss(context, presence, prompt)
		end
	end
end

-- Runs `settle` for a gift's receipt. Just after a join it may be an old one, which must not claim an open prompt's intent.
function Gifts.receive(context: Types.Context, presence: Types.Presence, settle: (() -> boolean) -> boolean): boolean
	presence.giftsInFlight += 1
	local granted = settle(function(): boolean
		local prompt = underWay(presence)
		while
			prompt
			and prompt.open
			and prompt.at - presence.joinedAt < JOIN_SECONDS
			and Saves.isHere(context, presence)
		do
			task.wait(0.1)
			prompt = underWay(presence)
		end
		return Saves.isHere(context, presence) and Gifts.withdraw(context, presence.player.UserId)
	end)
	presence.giftsInFlight -= 1
	if granted and presence.prompt then
		presence.prompt.received = true
	end
	return granted
end

return Gifts
