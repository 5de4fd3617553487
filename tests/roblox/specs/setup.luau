local Scene = require("specs/scene")

local same = Scene.same
local specs = {}

function specs.row_16_a_grant_sees_the_data_and_the_whole_receipt_with_or_without_the_service()
	local seen = {}
	local scene = Scene.joined(nil, function(shop)
		shop:product(3000000000, {
			grant = function(data, entry)
				table.insert(seen, { data.Cash, entry.name, entry.grants, entry.receipt })
			end,
		})
	end)
	scene:buy(3000000000)
	scene:outage(true)
	scene:buy(3000000000)
	local receipt = { place = 109983668079237, spent = 49, currency = "Robux", channel = "InExperience" }
	same(seen, { { 0, "receipt:p1", "3000000000", receipt }, { 0, "receipt:p2", "3000000000", receipt } })
end

function specs.row_17_registering_a_product_twice_or_wrongly_is_an_error()
	local scene = Scene.new()
	local shop = scene.shop
	Scene.throws("product 1 is registered twice", shop.product, shop, "1", { grant = print })
	Scene.throws("registered twice", shop.gift, shop, 1, { gives = 2 })
	Scene.throws('unknown option "grnat"', shop.product, shop, 2, { grnat = print })
	Scene.throws("needs one handler", shop.product, shop, 2, {})
	Scene.throws("needs `since`", shop.subscription, shop, "EXP-1", { grant = print })
	Scene.throws('unknown option "legacey"', scene.server.newShop, scene.server, { legacey = "x" })
	Scene.throws("`secret` must name", scene.server.newShop, scene.server, { secret = false })
end

function specs.row_19_profile_and_player_look_ups_can_be_injected()
	local live, saved, stranger = { Cash = 0 }, nil, { UserId = 7, Parent = true }
	local scene = Scene.new({
		players = Scene.always(stranger),
		profiles = {
			data = Scene.always(live),
			saved = function()
				return saved
			end,
			save = function()
				saved = host.decode(host.encode(live))
			end,
		},
	})
	same(
		{ scene:call("decide", { PurchaseId = "a", PlayerId = 7, ProductId = 1 }), saved.Cash },
		{ "PurchaseGranted", 100 }
	)
end

function specs.row_20_the_decision_is_a_name_or_robloxs_enum()
	local scene = Scene.joined()
	local receipt = { PurchaseId = "a", PlayerId = 7, ProductId = 1 }
	same(scene:call("decide", receipt), "PurchaseGranted")
	same(scene:call("process", receipt) == scene.server.globals.Enum.ProductPurchaseDecision.PurchaseGranted, true)
end

function specs.row_21_binding_is_a_choice_and_never_yields()
	local world = Scene.new().world
	local server = world:server()
	local shop = server:newShop()
	shop:product(1, {
		grant = function(data)
			data.Cash += 100
		end,
	})
	local player = server:join(7)
	world:run(5)
	same({ server.market.ProcessReceipt == nil, next(server.handlers) == nil }, { true, true })

	server.market.ProcessReceipt = Scene.always(server.globals.Enum.ProductPurchaseDecision.NotProcessedYet)
	shop:bindProducts({ 1 })
	local ours, theirs = world:buy(player, 1), world:buy(player, 12345)
	world:run(5)
	same({ ours.decisions[1], theirs.decisions, #world:entries(7) }, { "Processed", { "NotProcessedYet" }, 1 })

	local binding = coroutine.create(shop.bind)
	same({ (coroutine.resume(binding, shop)), coroutine.status(binding) }, { true, "dead" })
	world:repeatReceipts(player)
	world:run(5)
	same(theirs.acknowledged, true)
end

function specs.row_22_errors_are_warnings_until_something_listens()
	local world = Scene.new().world
	local server = world:server()
	local shop = server.GrantOnce.new({ game = "obby" })
	shop:decide({})
	same(server.warnings, { "GrantOnce: a receipt needs a PurchaseId, a PlayerId and a ProductId" })
	server:newShop():decide({})
	world:run(1)
	same({ #server.warnings, #server.errors }, { 1, 1 })
end

function specs.row_23_a_schema_that_drops_the_field_is_a_loud_error_and_nothing_runs()
	for field, schema in
		{
			["GrantOnce:"] = function(data)
				data.GrantOnce = nil
			end,
			["GrantOnce.obby.cursor:"] = function(data)
				data.GrantOnce.obby.cursor = nil
			end,
		}
	do
		local scene = Scene.new()
		scene.world.schema = schema
		scene:join()
		local purchase = scene:buy()
		scene:run(60)
		same({ purchase.decisions, scene.runs }, { { "NotProcessedYet" }, 0 })
		scene:heard(`saved data lacks {field}`)
		scene.world.schema = Scene.always(nil)
		scene:rejoin()
		same({ purchase.acknowledged, scene:cash() }, { true, 100 })
		scene.world:desk("DELETE", "/players/7")
	end
end

function specs.row_24_granted_fires_once_and_only_after_the_save()
	local scene = Scene.joined()
	scene:run(60)
	scene.world.savesFail = Scene.always(true)
	scene:buy()
	same({ scene:cash(), scene.server.granted }, { 100, {} })
	scene.world.savesFail = Scene.always(false)
	scene:run(100)
	same(scene.server.granted, { "7 1 receipt:p1" })
end

function specs.a_bad_or_missing_key_is_one_clear_error_and_loses_nothing()
	for key, message in
		{
			wrong = "does not take the secret",
			["desk-secret"] = "does not take the secret",
			[false] = "Can't find secret",
		}
	do
		local scene = Scene.new()
		scene.world.secrets.grantonce = key or nil
		scene:join()
		same({ scene:buy().decisions, scene:cash(), scene.shop:available() }, { { "PurchaseGranted" }, 100, false })
		scene:run(100)
		scene:heard(message)
		scene.world.secrets.grantonce = "live-secret"
		scene:run(30)
		same({ scene:statuses(), scene:cash() }, { { "delivered" }, 100 })
		scene.world:desk("DELETE", "/players/7")
	end
end

function specs.free_purchases_in_studio_never_reach_the_live_ledger_or_its_cursor()
	local scene = Scene.joined()
	scene:buy()
	Scene.throws("would reach the live ledger", scene.shop.fakeReceipt, scene.shop, scene.player, 1)
	local live = host.encode(scene:state())
	scene.settings = { studio = true }
	scene:rejoin()
	same(
		{ scene:buy().decisions[1], scene:call("fakeReceipt", scene.player, 1), scene.server.requests },
		{ "PurchaseGranted", "PurchaseGranted", {} }
	)

	scene.options = { studio = { game = "obby-test", key = "live-secret" } }
	scene:rejoin()
	same(
		{ scene:call("fakeReceipt", scene.player, 1), scene:data().GrantOnce["studio:obby-test"].cursor.seq },
		{ "PurchaseGranted", 1 }
	)
	same({ scene:cash(), #scene.world:entries(7), host.encode(scene:state()) }, { 400, 1, live })
	Scene.throws("must name another", scene.server.newShop, scene.server, { studio = {} })
end

function specs.a_shop_with_no_profiles_sells_what_the_service_holds()
	local world = Scene.new().world
	local server = world:server({ ownData = true })
	server:newShop({ profiles = false }):bind()
	local purchase = world:buy(server:join(7), 12345)
	world:run(1)
	same({ purchase.decisions, #server.requests }, { { "PurchaseGranted" }, 1 })
end

function specs.the_example_game_sells_in_studio_with_no_service()
	local world = Scene.new().world
	local server = world:server({ ownData = true, studio = true })
	host.client("example/Shop.server", server.globals)
	local player = server:join(7)
	world:run(1)
	player.Chatted.fire("buy")
	world:run(5)
	same({ server.printed, server.warnings, world:stored(7).Cash }, { { "Player7 has 100 cash" }, {}, 100 })
end

function specs.a_cursor_of_format_1_still_opens_and_a_newer_one_is_left_alone()
	local scene = Scene.new()
	scene.world:store(7, host.read("tests/formats/1/profile.json"))
	scene:outage(true)
	scene:join()
	same(
		{ scene:cash(), scene:call("decide", { PurchaseId = "p1", PlayerId = 7, ProductId = 1 }), scene:cash() },
		{ 300, "PurchaseGranted", 300 }
	)
	scene:state().format = 2
	same({ scene:buy().decisions, scene:cash() }, { { "NotProcessedYet" }, 300 })
	scene:heard("format 2")
end

return specs
