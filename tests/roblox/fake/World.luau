-- Roblox outside any one server: the DataStore, the receipts, the network. Each field that is a function is a knob.

local Clock = require("fake/Clock")
local Server = require("fake/Server")

local World = {}
World.__index = World

function World.always(value)
	return function()
		return value
	end
end

function World.new()
	return setmetatable({
		clock = Clock.new(math.random),
		secrets = { grantonce = "live-secret" },
		versions = {},
		locks = {},
		purchases = {},
		passes = {},
		payments = {},
		saveRequests = 0,
		loadDelay = 0.2,
		saveDelay = World.always(0.1),
		savesFail = World.always(false),
		losesAnswer = World.always(false),
		network = World.always(nil),
		schema = World.always(nil),
	}, World)
end

function World:run(seconds)
	self.clock:run(seconds)
end

function World:server(settings)
	return Server.new(self, settings)
end

function World:stored(userId)
	local versions = self.versions[userId]
	return versions and host.decode(versions[#versions])
end

function World:store(userId, text)
	self.versions[userId] = self.versions[userId] or {}
	table.insert(self.versions[userId], text)
end

-- Roblox has no timed retry: what is unacknowledged comes again only on a join or another purchase.
function World:repeatReceipts(player)
	for _, purchase in self.purchases do
		if purchase.receipt.PlayerId == player.UserId and not purchase.acknowledged then
			player.server:offer(purchase)
		end
	end
end

function World:buy(player, product)
	local Enum = player.server.globals.Enum
	local purchase = { decisions = {}, at = self.clock.now }
	purchase.receipt = {
		PurchaseId = `p{#self.purchases + 1}`,
		PlayerId = player.UserId,
		ProductId = product,
		PlaceIdWherePurchased = 109983668079237,
		CurrencySpent = 49,
		CurrencyType = Enum.CurrencyType.Robux,
		ProductPurchaseChannel = Enum.ProductPurchaseChannel.InExperience,
	}
	purchase.name = `receipt:{purchase.receipt.PurchaseId}`
	table.insert(self.purchases, purchase)
	self:repeatReceipts(player)
	return purchase
end

-- The player answers the open prompt.
function World:finishPrompt(player, buys)
	local product = assert(player.prompted, "no prompt is open")
	player.prompted = nil
	player.server.market.PromptProductPurchaseFinished.fire(player.UserId, product, buys)
	return buys and self:buy(player, product)
end

-- A request by support staff.
function World.desk(_, method, path, body)
	local status, text = host.http(method, `/v1/games/obby{path}`, "Bearer owner-secret", body and host.encode(body))
	return host.decode(text), status
end

function World:entries(userId)
	local entries = {}
	repeat
		local page = self:desk("GET", `/players/{userId}/entries?after={#entries}`)
		table.move(page.entries, 1, #page.entries, #entries + 1, entries)
	until not page.more
	return entries
end

return World
