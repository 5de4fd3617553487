local Scene = require("specs/scene")

local same = Scene.same
local specs = {}

function specs.row_01_a_receipt_is_granted_only_after_a_save_holds_grant_and_id()
	local scene = Scene.joined()
	scene:run(60)
	scene.world.saveDelay = Scene.always(4)
	local purchase = scene.world:buy(scene.player, 1)
	scene:run(3)
	same({ scene:cash(), scene.world:stored(7).Cash, purchase.decisions }, { 100, 0, {} })
	scene:run(8)
	local stored = scene.world:stored(7)
	same(
		{ stored.Cash, stored.GrantOnce.obby.seen, purchase.decisions },
		{ 100, { "receipt:p1" }, { "PurchaseGranted" } }
	)
	same({ scene:statuses(), scene.server.errors, scene.world.saveRequests }, { { "delivered" }, {}, 1 })
end

function specs.row_02_a_stored_id_is_granted_with_no_second_grant_or_event()
	local scene = Scene.joined()
	local purchase = scene:buy()
	same({ scene:offerAgain(purchase), scene.runs, #scene.server.granted }, { "PurchaseGranted", 1, 1 })
end

function specs.row_03_two_quick_purchases_fire_the_first_again_and_it_waits_for_the_same_save()
	local scene = Scene.joined()
	scene.world.saveDelay = Scene.always(1)
	local first = scene.world:buy(scene.player, 1)
	scene:run(0.5)
	local second = scene:buy()
	scene:run(10)
	same(
		{ first.decisions, second.decisions, scene.runs },
		{ { "PurchaseGranted", "PurchaseGranted" }, { "PurchaseGranted" }, 2 }
	)
end

function specs.row_04_a_failing_save_is_tried_again_without_granting_again()
	local scene = Scene.joined()
	scene:run(60)
	scene.world.savesFail = Scene.always(true)
	local purchase = scene:buy()
	scene:run(100)
	same(purchase.decisions, {})
	scene.world.savesFail = Scene.always(false)
	scene:run(60)
	same({ purchase.decisions, scene.runs }, { { "PurchaseGranted" }, 1 })

	scene.world.savesFail = Scene.always(true)
	purchase = scene:buy()
	scene:leave()
	same(purchase.decisions, { "NotProcessedYet" })
end

function specs.row_05_a_server_that_dies_before_the_save_loses_grant_and_id_together()
	local scene = Scene.joined()
	scene:run(60)
	scene.world.savesFail = Scene.always(true)
	local purchase = scene:buy()
	same(scene:cash(), 100)
	scene.server:crash()
	scene.world.savesFail = Scene.always(false)
	scene:newServer()
	scene:join()
	same({ purchase.decisions, scene:cash() }, { { "PurchaseGranted" }, 100 })
end

function specs.row_06_and_30_two_servers_running_one_receipt_grant_once()
	local scene = Scene.joined()
	local first, purchase = scene.server, scene:buy(404)
	purchase.receipt.ProductId = 1
	scene:newServer()
	scene.player = scene.server:join(7)
	scene:run(3)
	first:offer(purchase)
	scene:run(20)
	same({ purchase.acknowledged, scene.world:stored(7).Cash, #scene.world:entries(7) }, { true, 100, 1 })
end

function specs.row_07_a_result_that_cannot_be_stored_is_not_granted()
	local function validate(data)
		if data.Bad == "by the schema" then
			return false, "no such thing"
		end
	end
	for cause, value in
		{
			["data.Bad is a function"] = print,
			["data.Bad is not a finite number"] = 0 / 0,
			["data.Bad is not UTF-8"] = "\255",
			["data.Bad is a list with gaps or with names"] = { [1] = "stick", ["sword"] = true },
			["too large"] = string.rep("x", 4200000),
			["no such thing"] = "by the schema",
		}
	do
		local scene = Scene.joined({ validate = validate })
		scene.meddle = function(data)
			data.Bad = value
		end
		same({ scene:buy().decisions, scene:cash(), scene:data().Bad == nil }, { { "NotProcessedYet" }, 0, true })
		scene:heard(cause)
		scene.world:desk("DELETE", "/players/7")
	end
end

function specs.a_flaw_that_the_data_had_already_stops_no_sale()
	local scene = Scene.joined()
	scene:data().Best = math.huge
	same(scene:buy().decisions, { "PurchaseGranted" })
	scene.meddle = function(data)
		data.Worst = -math.huge
	end
	same(scene:buy().decisions, { "NotProcessedYet" })
end

function specs.row_08_an_unknown_product_is_deferred_until_it_is_deployed()
	local scene = Scene.joined()
	local purchase = scene:buy(2)
	same(purchase.decisions, { "NotProcessedYet" })
	scene:heard("no grant is registered for product 2")
	scene.setUp = function(shop)
		shop:product(2, {
			grant = function(data)
				data.Cash += 2
			end,
		})
	end
	scene:rejoin()
	same({ purchase.acknowledged, scene:cash() }, { true, 2 })
end

function specs.row_09_a_grant_that_fails_half_way_is_put_back_in_place()
	local scene = Scene.joined()
	local bag = { "stick" }
	scene:data().Bag = bag
	scene.meddle = function(data)
		table.insert(data.Bag, "sword")
		data.Bag, data.New = {}, {}
		error("boom")
	end
	local purchase = scene:buy()
	same(
		{ scene:offerAgain(purchase), scene:cash(), bag, scene:data().Bag == bag },
		{ "NotProcessedYet", 0, { "stick" }, true }
	)
	scene:heard("boom")
	same({ scene:statuses(), scene:data().New == nil }, { { "owed" }, true })
	scene.meddle = nil
	same({ scene:offerAgain(purchase), scene:cash(), scene:statuses() }, { "PurchaseGranted", 100, { "delivered" } })
end

function specs.row_10_a_grant_that_yields_is_rolled_back_and_never_resumes()
	local scene = Scene.joined()
	scene.meddle = function(data)
		scene.server.task.wait(1)
		data.Cash += 1
	end
	same({ scene:buy().decisions, scene:cash() }, { { "NotProcessedYet" }, 0 })
	scene:heard("it yielded")
end

function specs.a_handler_that_resets_the_data_keeps_the_cursor()
	local scene = Scene.joined()
	scene.meddle = table.clear
	same({ scene:buy().decisions, scene:state().cursor.seq }, { { "PurchaseGranted" }, 1 })
end

function specs.row_11_a_buyer_who_is_not_here_is_deferred()
	local scene = Scene.new()
	same(
		{ scene:call("decide", { PurchaseId = "a", PlayerId = 7, ProductId = 1 }), scene.server.requests },
		{ "NotProcessedYet", {} }
	)
end

function specs.row_12_the_callback_waits_for_a_profile_that_may_never_load()
	for delay, decision in { [30] = "PurchaseGranted", [1e9] = "NotProcessedYet" } do
		local scene = Scene.new()
		scene.world.loadDelay = delay
		scene:join()
		local purchase = scene:buy()
		same(purchase.decisions, {})
		scene:run(60)
		scene:leave()
		same(purchase.decisions, { decision })
	end
end

function specs.row_13_a_session_that_has_ended_or_was_taken_grants_nothing()
	local scene = Scene.joined(nil, nil, { keepsEnded = true })
	scene:run(60)
	scene.world.locks[7] = "another server"
	same({ scene:buy().decisions, scene.world:stored(7).Cash }, { { "NotProcessedYet" }, 0 })
	local runs = scene.runs
	same({ scene:buy().decisions, scene.runs }, { { "NotProcessedYet" }, runs })
end

function specs.row_14_an_unknown_outcome_is_deferred_with_a_reason_of_its_own()
	local scene = Scene.joined()
	scene.world.network = Scene.always({ loseReply = true })
	local purchase = scene:buy(12345)
	same(scene:call("spend", scene.player, "order:1", "coins", 30), "unresolved")
	scene:heard("unresolved: ")
	scene:leave()
	scene:run(30)
	same(purchase.decisions, { "NotProcessedYet" })
	scene:outage(false)
	scene:join()
	same(
		{ purchase.acknowledged, scene:call("spend", 7, "order:1", "coins", 30), (scene:call("balance", 7, "coins")) },
		{ true, "replayed", 70 }
	)
end

local function onPlainDataStore(world, loaded)
	local server = world:server({ ownData = true })
	local store = server.services.DataStoreService:GetDataStore()
	local function save(player)
		return store:UpdateAsync(player.UserId, function()
			return loaded
		end)
	end
	local shop = server:newShop({ profiles = server.GrantOnce.DataStore({ data = Scene.always(loaded), save = save }) })
	shop:product(1, {
		grant = function(data)
			data.Cash += 100
		end,
	})
	shop:bind()
	return server:join(7)
end

function specs.an_update_async_transform_that_ran_and_was_thrown_away_is_not_a_save()
	local world = Scene.new().world
	local player = onPlainDataStore(world, { Cash = 0 })
	world:buy(player, 1)
	world:run(10)
	world.savesFail = Scene.always(true)
	local purchase = world:buy(player, 1)
	world:run(30)
	same({ purchase.decisions, world:stored(7).Cash }, { {}, 100 })
	world.savesFail = Scene.always(false)
	world:run(30)
	same({ purchase.decisions, world:stored(7).Cash }, { { "PurchaseGranted" }, 200 })
end

function specs.a_grant_that_a_stale_servers_autosave_overwrote_is_delivered_again()
	local world = Scene.new().world
	local player = onPlainDataStore(world, { Cash = 0 })
	world:buy(player, 1)
	world:run(10)
	local stale = host.encode(world:stored(7))
	local purchase = world:buy(player, 1)
	world:run(10)
	player.server:crash()
	world:store(7, stale)
	onPlainDataStore(world, world:stored(7))
	world:run(10)
	same({ purchase.decisions, world:stored(7).Cash }, { { "PurchaseGranted" }, 200 })
end

function specs.a_save_that_returns_nothing_is_a_clear_error()
	local world = Scene.new().world
	local server = world:server({ ownData = true })
	local shop =
		server:newShop({ profiles = server.GrantOnce.DataStore({ data = Scene.always({}), save = Scene.always(nil) }) })
	shop:product(1, { grant = print })
	shop:bind()
	world:buy(server:join(7), 1)
	world:run(600)
	same(string.find(server.errors[1], "must return what UpdateAsync returned") ~= nil, true)
end

return specs
