--!strict
-- GrantOnce: every purchase into the game's own data, exactly once. The manual is docs/roblox.md.

local HttpService = game:GetService("HttpService")
local MarketplaceService = game:GetService("MarketplaceService")
local RunService = game:GetService("RunService")

local Gifts = require(script.Gifts)
local Http = require(script.Http)
local Ops = require(script.Ops)
local Ownership = require(script.Ownership)
local Profiles = require(script.Profiles)
local Receipts = require(script.Receipts)
local Server = require(script.Server)
local Setup = require(script.Setup)
local Signal = require(script.Signal)
local Types = require(script.Types)

local function userIdOf(player: any): number
	return if type(player) == "number" then player else player.UserId
end

local function new(options: Types.Options)
	local context = Setup.context(options)
	local shop = { Granted = context.granted, Error = context.errors }

	local function reserve(id: string)
		Setup.expect(not context.products[id] and not context.gifts[id], `product {id} is registered twice`)
	end

	local function register(id: string, product: Types.Product, known: { string })
		Setup.onlyKeys(product, known)
		Setup.expect(options.profiles, `product {id} has a handler, so the shop needs \`profiles\``)
		Setup.expect(
			(product.grant == nil) ~= (product.transient == nil),
			`product {id} needs one handler: \`grant\` or \`transient\``
		)
		reserve(id)
		context.products[id] = product
	end

	local function apply(player: any, op: Types.Data): (string, string?)
		local outcome, message = Ops.apply(context, userIdOf(player), op)
		if message then
			Signal.complain(context, outcome, `{op.once} was not applied: {message}`)
		end
		return outcome, message
	end

	function shop.product(_: any, id: Types.Id, product: Types.Product)
		register(Http.id(id), product, { "grant", "revoke", "transient" })
	end

	function shop.pass(_: any, passId: number, product: Types.Product)
		register(Ownership.passName(passId), product, { "grant", "revoke", "already" })
		table.insert(context.passes, passId)
	end

	-- `since` is the first day whose payments the old code has not rewarded.
	function shop.subscription(_: any, id: string, product: Types.Product)
		local since = DateTime.fromIsoDate(`{product.since}T00:00:00Z`)
		Setup.expect(since, `subscription {id} needs \`since\`, a date such as "2027-02-01"`)
		register(`subscription:{id}`, product, { "grant", "revoke", "since" })
		context.subscriptions[id] = (since :: DateTime).UnixTimestamp
	end

	function shop.gift(_: any, productId: number, gift: { gives: Types.Id })
		Setup.expect(gift.gives, `gift {productId} needs \`gives\``)
		reserve(Http.id(productId))
		context.gifts[Http.id(productId)] = Http.id(gift.gives)
	end

	-- Yields until it is decided.
	function shop.decide(_: any, receipt: Types.Receipt): Types.Decision
		local buyer = Receipts.buyer(context, receipt)
		return if buyer and Receipts.settle(context, Server.presence(context, buyer), receipt)
			then "PurchaseGranted"
			else "NotProcessedYet"
	end

	-- `decide`, as `ProcessReceipt` must answer.
	function shop.process(self: any, receipt: Types.Receipt): any
		return (Enum.ProductPurchaseDecision :: any)[self:decide(receipt)]
	end

	-- Takes every receipt. It never yields: while no callback is set, Roblox acknowledges receipts by itself.
	function shop.bind(self: any)
		MarketplaceService.ProcessReceipt = function(receipt: any): any
			return self:process(receipt)
		end
	end

	-- Takes only these products' receipts, and leaves the rest to the game's `ProcessReceipt`.
	function shop.bindProducts(self: any, productIds: { number })
		Setup.expect(type(productIds) == "table" and #productIds > 0, "`bindProducts` needs a list of product ids")
		MarketplaceService:BindReceiptHandler(Enum.ReceiptType.DeveloperProduct, function(receipt: any): any
			return if self:decide(receipt) == "PurchaseGranted"
				then Enum.ReceiptDecision.Processed
				else Enum.ReceiptDecision.NotProcessedYet
		end, productIds)
	end

	-- Stores who the gift is for, then prompts. On false nothing was prompted, and the text says why.
	function shop.promptGift(_: any, buyer: Player, productId: number, recipient: any): (boolean, string?)
		Setup.expect(context.gifts[Http.id(productId)], `product {productId} is not registered with \`gift\``)
		return Gifts.prompt(context, Server.presence(context, buyer), productId, userIdOf(recipient))
	end

	function shop.owns(_: any, player: Player, passId: number): boolean?
		return Ownership.owns(context, Server.presence(context, player), passId)
	end

	function shop.grant(_: any, player: any, once: string, id: Types.Id, args: any): (string, string?)
		local product = Http.id(id)
		local outcome, message =
			apply(player, { once = once, product = product, args = args, in_game = context.products[product] ~= nil })
		Server.wakeUser(context, userIdOf(player))
		return outcome, message
	end

	function shop.spend(_: any, player: any, once: string, path: string, amount: number): (string, string?)
		return apply(player, { once = once, effects = { { subtract = path, amount = amount } } })
	end

	function shop.didApply(_: any, player: any, once: string): (boolean?, string?)
		return Ops.didApply(context, userIdOf(player), once)
	end

	function shop.balance(_: any, player: any, path: string): (any, string?)
		return Ops.balance(context, userIdOf(player), path)
	end

	-- Whether the last request reached the service. Products with a handler sell either way.
	function shop.available(_: any): boolean
		return context.endpoint ~= nil and context.up
	end

	function shop.fakeReceipt(self: any, player: Player, productId: number): Types.Decision
		Setup.expect(
			RunService:IsStudio() or context.endpoint == nil,
			"`fakeReceipt` would reach the live ledger; use it in Studio"
		)
		local id = `fake-{HttpService:GenerateGUID(false)}`
		return self:decide({ PurchaseId = id, PlayerId = player.UserId, ProductId = productId, CurrencySpent = 0 })
	end

	-- Deferred, so that the script that made the shop has registered its products first.
	task.defer(Server.start, context)
	return shop
end

return { new = new, ProfileStore = Profiles.ProfileStore, DataStore = Profiles.DataStore }
