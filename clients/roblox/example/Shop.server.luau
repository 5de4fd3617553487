--!strict
-- A whole game: cash in a plain DataStore, and a product that adds to it. In Studio, say "buy" in the chat.

local DataStoreService = game:GetService("DataStoreService")
local MarketplaceService = game:GetService("MarketplaceService")
local Players = game:GetService("Players")
local RunService = game:GetService("RunService")

local GrantOnce = require(script.Parent.GrantOnce)

local CASH_PRODUCT = 456456

local store = DataStoreService:GetDataStore(if RunService:IsStudio() then "StudioPlayers" else "Players")
local loaded: { [Player]: any } = {}

local function save(player: Player): any
	local data = loaded[player]
	return data and store:UpdateAsync(tostring(player.UserId), function()
		return data
	end)
end

local shop = GrantOnce.new({
	url = "https://example.com", -- your service; Studio does not use it
	game = "obby",
	secret = "grantonce",
	profiles = GrantOnce.DataStore({
		data = function(player: Player): any
			return loaded[player]
		end,
		save = save,
	}),
})
shop:product(CASH_PRODUCT, {
	grant = function(data: any)
		data.Cash += 100
	end,
	revoke = function(data: any)
		data.Cash = math.max(0, data.Cash - 100)
	end,
})
shop.Granted:Connect(function(player: Player)
	print(`{player.Name} has {loaded[player].Cash} cash`)
end)
shop:bind()

Players.PlayerAdded:Connect(function(player: Player)
	player.Chatted:Connect(function(message: string)
		if message == "buy" and RunService:IsStudio() then
			shop:fakeReceipt(player, CASH_PRODUCT)
		elseif message == "buy" then
			MarketplaceService:PromptProductPurchase(player, CASH_PRODUCT)
		end
	end)
	local data = store:GetAsync(tostring(player.UserId)) or { Cash = 0 }
	loaded[player] = if player.Parent then data else nil
end)

Players.PlayerRemoving:Connect(function(player: Player)
	pcall(save, player)
	loaded[player] = nil
end)
