-- The game of the random test, in its new code and its old. Both count in the data what each name has given.

local games = { PRODUCT = 1, GIFT = 9 }

local function count(data, name, change)
	data.Got = data.Got or {}
	data.Got[name] = (data.Got[name] or 0) + change
end

function games.new(server, keep, handlerFails)
	local shop = server:newShop({ legacy = "PurchaseIdCache", keep = keep })
	local function handler(change)
		return function(data, entry)
			count(data, (entry.target or entry).name, change)
			if handlerFails() then
				server.task.wait(assert(math.random() < 0.5, "the handler threw") and 1)
			end
		end
	end
	shop:product(games.PRODUCT, { grant = handler(1), revoke = handler(-1) })
	shop:gift(games.GIFT, { gives = games.PRODUCT })
	shop:bind()
end

-- The usual hand-written ProcessReceipt, with a list of the last 100 ids.
function games.old(server)
	local decisions = server.globals.Enum.ProductPurchaseDecision
	function server.market.ProcessReceipt(receipt)
		local player, id = server.players[receipt.PlayerId], receipt.PurchaseId
		while player and player.Parent and receipt.ProductId == games.PRODUCT do
			local profile = server.profiles[player]
			if profile and table.find(profile.LastSavedData.PurchaseIdCache or {}, id) then
				return decisions.PurchaseGranted
			elseif profile and profile.IsActive() then
				local cache = profile.Data.PurchaseIdCache or {}
				if not table.find(cache, id) then
					count(profile.Data, `receipt:{id}`, 1)
					table.insert(cache, id)
					profile.Data.PurchaseIdCache = table.move(cache, math.max(1, #cache - 99), #cache, 1, {})
				end
				profile.Save()
			end
			server.task.wait(2)
		end
		return decisions.NotProcessedYet
	end
end

return games
