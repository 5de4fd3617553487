--!strict
-- Roblox's receipt, as a claim.

local Players = game:GetService("Players")

local Claims = require(script.Parent.Claims)
local Gifts = require(script.Parent.Gifts)
local Http = require(script.Parent.Http)
local Signal = require(script.Parent.Signal)
local Types = require(script.Parent.Types)

local Receipts = {}

-- JSONEncode turns an enum item into null.
local function nameOf(item: any): any
	return if typeof(item) == "EnumItem" then (item :: any).Name else item
end

function Receipts.buyer(context: Types.Context, receipt: Types.Receipt): Player?
	if
		type(receipt.PurchaseId) ~= "string"
		or receipt.PurchaseId == ""
		or not receipt.ProductId
		or not receipt.PlayerId
	then
		Signal.complain(context, "invalid", "a receipt needs a PurchaseId, a PlayerId and a ProductId")
		return nil
	end
	local find = context.options.players
	return if find then find(receipt.PlayerId) else Players:GetPlayerByUserId(receipt.PlayerId)
end

function Receipts.settle(context: Types.Context, presence: Types.Presence, receipt: Types.Receipt): boolean
	local product = Http.id(receipt.ProductId)
	local gives: string? = context.gifts[product]
	local body: Types.Data = {
		PurchaseId = receipt.PurchaseId,
		PlayerId = Http.id(receipt.PlayerId),
		ProductId = product,
		PlaceIdWherePurchased = receipt.PlaceIdWherePurchased,
		CurrencySpent = receipt.CurrencySpent,
		CurrencyType = nameOf(receipt.CurrencyType),
		ProductPurchaseChannel = nameOf(receipt.ProductPurchaseChannel),
		in_game = context.products[gives or product] ~= nil,
		gives = gives,
	}
	local claim: Types.Claim =
		{ name = `receipt:{receipt.PurchaseId}`, product = product, path = "/receipts", body = body }
	if gives == nil then
		return Claims.settle(context, presence, claim, nil)
	elseif context.endpoint == nil then
		-- With no service there is no intent, so the buyer gets it.
		claim.product = gives
		return Claims.settle(context, presence, claim, nil)
	end
	return Gifts.receive(context, presence, function(ready: () -> boolean): boolean
		return Claims.settle(context, presence, claim, ready)
	end)
end

return Receipts
