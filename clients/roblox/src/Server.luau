--!strict
-- What a shop does by itself: it follows joins, prompts and wake-ups, and polls. Nothing in the game waits for it.

local MarketplaceService = game:GetService("MarketplaceService")
local MessagingService = game:GetService("MessagingService")
local Players = game:GetService("Players")

local Gifts = require(script.Parent.Gifts)
local Legacy = require(script.Parent.Legacy)
local Ownership = require(script.Parent.Ownership)
local Saves = require(script.Parent.Saves)
local Signal = require(script.Parent.Signal)
local Sync = require(script.Parent.Sync)
local Types = require(script.Parent.Types)

local POLL_SECONDS = 60
local TICK_SECONDS = 5

local Server = {}

local function welcome(context: Types.Context, presence: Types.Presence)
	Signal.guard(context, presence.player, function()
		local held = Saves.await(context, presence)
		if held then
			Sync.join(context, held, Legacy.names(context, held))
			Ownership.check(context, presence)
		end
	end)
end

function Server.presence(context: Types.Context, player: Player): Types.Presence
	local known = context.present[player.UserId]
	if known and known.player == player then
		return known
	end
	local presence: Types.Presence = {
		player = player,
		joinedAt = os.clock(),
		changes = 0,
		changesAsked = -1,
		askedAt = 0,
		round = 0,
		proving = false,
		claims = {},
		reported = {},
		bought = {},
		unknown = false,
		giftsInFlight = 0,
	}
	-- A player who has left gets a presence that is not here.
	if player.Parent then
		context.present[player.UserId] = presence
		task.defer(welcome, context, presence)
	end
	return presence
end

function Server.wakeUser(context: Types.Context, userId: number?)
	if userId and context.present[userId] then
		Sync.wake(context, context.present[userId])
	end
end

local function tick(context: Types.Context, isPoll: boolean)
	local isRetry = false
	for userId, presence in context.present do
		-- A call from the game's own PlayerRemoving may have brought a leaving player back.
		context.present[userId] = if presence.player.Parent then presence else nil
		isRetry = isRetry or os.clock() >= (presence.retryAt or math.huge)
	end
	for _, presence in context.present do
		if isPoll or (isRetry and presence.retryAt) then
			Sync.wake(context, presence)
		end
		if isPoll and presence.unknown then
			task.spawn(Ownership.check, context, presence)
		end
	end
	if isPoll or isRetry then
		task.spawn(Gifts.withdraw, context, nil)
	end
end

-- The poll covers for a subscription that fails or never returns.
local function listen(context: Types.Context, topic: string)
	local function heard(message: any)
		for _, id in string.split(tostring(message.Data), ",") do
			Server.wakeUser(context, tonumber(id))
		end
	end
	while not pcall(MessagingService.SubscribeAsync, MessagingService, topic, heard) do
		task.wait(POLL_SECONDS)
	end
end

function Server.start(context: Types.Context)
	Players.PlayerAdded:Connect(function(player: Player)
		Server.presence(context, player)
	end)
	Players.PlayerRemoving:Connect(function(player: Player)
		local presence = context.present[player.UserId]
		if presence and presence.player == player then
			context.present[player.UserId] = nil
		end
	end)
	for _, player in Players:GetPlayers() do
		Server.presence(context, player)
	end
	Players.UserSubscriptionStatusChanged:Connect(function(player: Player, id: string)
		Ownership.checkSubscription(context, Server.presence(context, player), id)
	end)
	MarketplaceService.PromptGamePassPurchaseFinished:Connect(
		function(player: Player, passId: number, purchased: boolean)
			if purchased then
				-- On a server the flag is the purchase's final outcome, says Roblox's reference; the cache may lag.
				Server.presence(context, player).bought[passId] = true
				Ownership.grantPass(context, Server.presence(context, player), passId)
			end
		end
	)
	MarketplaceService.PromptProductPurchaseFinished:Connect(
		function(userId: number, productId: number, purchased: boolean)
			if context.present[userId] then
				Gifts.promptFinished(context, context.present[userId], productId, purchased)
			end
		end
	)
	if context.endpoint then
		task.spawn(listen, context, `grantonce-{context.endpoint.game}`)
	end
	local lastPoll = os.clock()
	while true do
		task.wait(TICK_SECONDS)
		local isPoll = os.clock() - lastPoll >= (context.options.poll or POLL_SECONDS)
		lastPoll = if isPoll then os.clock() else lastPoll
		tick(context, isPoll)
	end
end

return Server
