-- One game server: its players, their profiles, and the callbacks that Roblox calls.

local Engine = require("fake/Engine")
local ProfileStore = require("fake/ProfileStore")

local Server = {}
Server.__index = Server

function Server.new(world, settings)
	local self = setmetatable(table.clone(settings or {}), Server)
	self.world = world
	for _, list in
		{ "players", "profiles", "handlers", "topics", "requests", "warnings", "printed", "errors", "granted" }
	do
		self[list] = {}
	end
	self.globals, self.services, self.signal = Engine(world, self)
	self.task, self.market = self.globals.task, self.services.MarketplaceService
	self.GrantOnce = self.globals.require("GrantOnce")
	return self
end

-- A shop on ProfileStore. An option of `false` is left out.
function Server:newShop(options)
	local all = { url = "https://service.test/", game = "obby", secret = "grantonce" }
	all.profiles = self.GrantOnce.ProfileStore(function(player)
		return self.profiles[player]
	end)
	for key, value in options or {} do
		all[key] = value or nil
	end
	self.shop = self.GrantOnce.new(all)
	self.shop.Error:Connect(function(message, reason)
		table.insert(self.errors, `{reason}: {message}`)
	end)
	self.shop.Granted:Connect(function(player, entry)
		table.insert(self.granted, `{player.UserId} {entry.grants} {entry.name}`)
	end)
	return self.shop
end

function Server:join(userId)
	local player =
		{ UserId = userId, Name = `Player{userId}`, Parent = true, server = self, Chatted = self.signal(self.task) }
	self.players[userId] = player
	self.services.Players.PlayerAdded.fire(player)
	self.task.spawn(function()
		if self.ownData then
			return
		end
		local profile = ProfileStore(self.world, self.task, userId, function()
			if not self.keepsEnded then
				self:leave(player)
			end
		end)
		self.profiles[player] = profile
		if not player.Parent then
			self:leave(player)
		end
	end)
	self.world:repeatReceipts(player)
	return player
end

function Server:leave(player)
	if player.Parent then
		player.Parent, self.players[player.UserId] = nil, nil
		self.services.Players.PlayerRemoving.fire(player)
	end
	local profile = self.profiles[player]
	self.profiles[player] = nil
	if profile then
		profile.EndSession()
	end
end

function Server:crash()
	self.dead = true
	for _, player in self.players do
		player.Parent = nil
	end
end

-- Calls the game's callback for a receipt. With none set, Roblox acknowledges it by itself.
function Server:offer(purchase)
	self.task.defer(function()
		local bound = self.handlers[purchase.receipt.ProductId]
		local callback, Enum = bound or self.market.ProcessReceipt, self.globals.Enum
		local yes = if bound then Enum.ReceiptDecision.Processed else Enum.ProductPurchaseDecision.PurchaseGranted
		local decision = if callback then callback(table.clone(purchase.receipt)) else yes
		table.insert(purchase.decisions, decision.Name)
		if decision == yes and not self.world.losesAnswer() then
			purchase.acknowledged = true
		end
	end)
end

-- Runs something that yields, as a game's script would, and returns its results.
function Server:call(work)
	local results
	self.task.spawn(function()
		results = table.pack(work())
	end)
	for _ = 1, 600 do
		if results then
			return table.unpack(results, 1, results.n)
		end
		self.world:run(0.1)
	end
	error("the call did not return")
end

return Server
