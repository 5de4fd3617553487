local Scene = require("specs/scene")

local same = Scene.same
local specs = {}

-- Starts a round of delivery whose reply takes three seconds.
local function slowRound(scene)
	scene.world.network = function()
		scene.world.network = Scene.always(nil)
		return { after = 3 }
	end
	scene.server.topics["grantonce-obby"]({ Data = "7" })
	scene:run(1.5)
end

local function withMessaging()
	local scene = Scene.new()
	scene.world.messaging = true
	scene:join()
	return scene
end

function specs.a_grant_made_elsewhere_arrives_on_join_and_by_the_poll_while_subscribe_never_returns()
	local scene = Scene.new()
	scene:supportGrants("offline", 1)
	scene:join()
	same(scene:cash(), 1)
	scene:supportGrants("online", 10)
	same(scene:statuses(), { "waiting", "delivered" })
	scene:run(65)
	same({ scene:cash(), scene:statuses(), scene.server.errors }, { 11, { "delivered", "delivered" }, {} })
end

function specs.the_refund_of_a_mistyped_product_leaves_nothing_owed()
	local scene = Scene.joined()
	scene.world:desk("POST", "/players/7/ops", { once = "a", product = "csah", in_game = true })
	scene:run(65)
	same(scene:statuses(), { "owed" })
	scene:refund("a")
	same(host.decode(host.command({ "audit", "--json" })).findings, {})
	scene:run(130)
	same({ scene:state().owed, scene:statuses() }, { {}, { "noted", "refunded" } })
	same(host.decode(host.command({ "audit", "--json" })).findings, {})
end

function specs.an_owed_purchase_that_is_refunded_is_not_granted_when_its_handler_is_mended()
	local isBroken = true
	local scene = Scene.joined(nil, function(shop)
		shop:product(2, {
			grant = function(data)
				data.Cash += 5
				return not isBroken
			end,
		})
	end)
	local purchase = scene:buy(2)
	scene:rejoin(function()
		scene:refund(purchase.name)
		isBroken = false
	end)
	same({ scene:offerAgain(purchase), scene:cash(), scene:state().owed }, { "PurchaseGranted", 0, {} })
end

function specs.a_grant_that_is_refunded_before_it_arrives_is_never_run()
	local scene = Scene.new()
	scene:supportGrants("a", 1)
	scene:refund("a")
	scene:join()
	same({ scene:cash(), scene:state().owed, scene.server.errors }, { 0, {}, {} })
end

function specs.a_refund_that_names_record_revokes_nothing_until_another_takes_back()
	local scene = Scene.joined()
	local name = scene:buy().name
	scene:buy()
	for _, step in { { "record", 200 }, { "clamp", 100 }, { "clamp", 100 } } do
		scene.world:desk("POST", "/players/7/refunds", { once = name, policy = step[1] })
		scene:run(65)
		same(scene:cash(), step[2])
	end
end

function specs.a_revoke_that_keeps_failing_can_be_dismissed()
	local scene = Scene.joined(nil, function(shop)
		shop:product("pet", { grant = function() end, revoke = error })
	end)
	scene.world:desk("POST", "/players/7/ops", { once = "a", product = "pet", in_game = true })
	scene:run(65)
	scene:refund("a")
	scene:run(65)
	same(scene:statuses(), { "owed", "refunded" })
	scene.world:desk("POST", "/players/7/dismissals", { seq = 2 })
	scene:run(130)
	same({ scene:state().owed, scene:statuses() }, { {}, { "noted", "noted", "refunded" } })
end

function specs.a_wake_up_delivers_at_once()
	local scene = withMessaging()
	scene:supportGrants("a", 1)
	scene.server.topics["grantonce-obby"]({ Data = "5,7" })
	scene:run(2)
	same(scene:cash(), 1)
end

function specs.an_idle_server_of_100_players_makes_one_request_a_minute()
	local scene = Scene.new()
	for userId = 1, 100 do
		scene.server:join(userId)
		scene:run(0.1)
	end
	scene:run(10)
	local joining = #scene.server.requests
	scene:run(600)
	same({ joining <= 12, #scene.server.requests - joining, scene.world.saveRequests }, { true, 10, 0 })
end

function specs.a_player_who_never_bought_gets_cursor_zero_and_costs_no_write()
	local scene = Scene.joined()
	scene:run(130)
	same(
		{ scene.world:stored(7).GrantOnce.obby.cursor, host.decode(host.command({ "audit", "--json" })).players },
		{ { seq = 0 }, 0 }
	)
end

function specs.an_entry_that_the_service_granted_needs_no_handler()
	local scene = Scene.joined()
	scene:buy(12345)
	scene:run(65)
	same({ scene:state().cursor.seq, scene:state().owed, scene.server.errors }, { 1, {}, {} })
end

function specs.an_entry_runs_only_right_after_the_live_cursor()
	local scene = withMessaging()
	scene:run(60)
	local earlier = scene.world:stored(7)
	scene:buy()
	scene:supportGrants("a", 1)
	slowRound(scene)
	-- The game rolls the live data back while the reply is on its way.
	scene.server.profiles[scene.player].Data = earlier
	scene:run(10)
	same(scene:cash(), 101)
end

function specs.a_late_reply_never_resets_a_cursor()
	local scene = withMessaging()
	scene:buy()
	local later = scene:data()
	later.GrantOnce.obby.seen = {}
	local earlier = scene.world:stored(7)
	earlier.GrantOnce.obby.cursor = nil
	scene.server.profiles[scene.player].Data = earlier
	slowRound(scene)
	scene.server.profiles[scene.player].Data = later
	scene:run(10)
	same(scene:cash(), 100)
end

function specs.a_reply_for_another_cursor_of_the_same_number_is_not_used()
	local scene = withMessaging()
	scene:buy()
	scene:supportGrants("a", 1)
	slowRound(scene)
	scene:state().cursor = { seq = 1, ledger = scene:state().cursor.ledger, id = "0000000000000001" }
	scene:run(10)
	same(scene:cash(), 100)
	scene:heard("foreign_cursor")
end

function specs.an_owed_entry_blocks_nothing_and_is_tried_on_every_load_and_delivery()
	local scene = Scene.joined()
	scene.meddle = error
	scene.world:desk("POST", "/players/7/ops", { once = "a", product = 1, in_game = true })
	scene.world:desk("POST", "/players/7/ops", { once = "b", product = 2, in_game = true })
	scene:supportGrants("c", 1)
	scene:run(65)
	same({ scene:cash(), scene:statuses() }, { 1, { "delivered", "owed", "owed" } })
	scene.meddle = nil
	scene:run(65)
	same(scene:cash(), 101)
	scene.setUp = function(shop)
		shop:product(2, {
			grant = function(data)
				data.Cash += 10
			end,
		})
	end
	scene:outage(true)
	scene:rejoin()
	same(scene:cash(), 111)
end

function specs.a_rollback_is_delivered_again_but_for_transient_products()
	local revives = 0
	local scene = Scene.joined(nil, function(shop)
		shop:product(2, {
			transient = function(player)
				revives += player.UserId
			end,
		})
	end)
	scene:buy()
	local rollBack = scene:checkpoint()
	scene:buy()
	same({ scene:buy(2).decisions, revives }, { { "PurchaseGranted" }, 7 })
	scene:rejoin(rollBack)
	same({ scene:cash(), revives, scene:state().cursor.seq }, { 200, 7, 3 })
end

function specs.a_rollback_to_before_the_first_cursor_is_not_taken_for_a_wipe()
	local scene = Scene.new()
	scene:outage(true)
	scene:join()
	scene:run(60)
	local rollBack = scene:checkpoint()
	scene:outage(false)
	scene:run(30)
	scene:buy()
	scene:rejoin(rollBack)
	same({ scene:cash(), scene.server.errors }, { 100, {} })
end

function specs.a_wipe_replays_no_history_and_support_can_redeliver_once()
	local scene = Scene.joined()
	local first = scene:buy()
	scene:buy()
	scene:rejoin(Scene.wipe)
	scene:heard("starts after entry 2")
	same(
		{ scene:offerAgain(first), scene:cash(), scene.world:entries(7)[3].kind },
		{ "PurchaseGranted", 0, "Delivery.Skipped" }
	)
	scene:data().Cash = 500
	scene:refund("receipt:p2")
	host.command({ "redeliver", "7", "--game", "obby", "--seq", "1" })
	host.command({ "redeliver", "7", "--game", "obby", "--seq", "1" })
	scene:run(65)
	same(scene:cash(), 600)
	scene:refund("receipt:p1")
	scene:run(65)
	same(scene:cash(), 500)
end

function specs.a_wipe_keeps_what_was_owed()
	local scene = Scene.joined()
	scene.meddle = error
	scene.world:desk("POST", "/players/7/ops", { once = "a", product = 1, in_game = true })
	scene:supportGrants("b", 1)
	scene:run(65)
	scene.meddle = nil
	scene:rejoin(Scene.wipe)
	same(scene:cash(), 100)
end

function specs.a_refund_reaches_the_revoke_handler_once_in_either_order()
	local scene = Scene.joined()
	scene:buy()
	scene:buy()
	scene:refund("receipt:p1")
	scene:refund("receipt:p1")
	scene:refund("receipt:p3")
	same(scene:buy().decisions, { "PurchaseGranted" })
	same(scene:cash(), 100)
end

function specs.a_refund_of_an_owed_entry_ends_as_grant_then_refund()
	local scene = Scene.joined()
	scene.meddle = error
	scene:buy()
	scene:refund("receipt:p1")
	scene:run(65)
	scene.meddle = nil
	scene:run(65)
	same({ scene:cash(), scene:state().owed }, { 0, {} })
end

function specs.after_a_restore_the_cursor_is_a_named_error_sales_go_on_and_a_repair_mends_it()
	local scene = Scene.joined()
	scene:buy()
	host.sql("CREATE TABLE backup AS SELECT * FROM records")
	scene:supportGrants("again", 1)
	scene:buy()
	host.sql("DELETE FROM records; INSERT INTO records SELECT * FROM backup")
	scene:supportGrants("again", 1)
	scene:supportGrants("new", 10)
	same({ scene:buy().decisions, scene:cash() }, { { "PurchaseGranted" }, 301 })
	scene:heard("grantonce redeliver --game obby 7 --repair")
	host.command({ "redeliver", "--game", "obby", "--repair" })
	scene:run(130)
	same({ scene:cash(), scene:state().cursor.seq, scene:state().pending }, { 311, 4, {} })
end

function specs.a_transient_handler_may_yield_and_runs_once()
	local revives = 0
	local scene = Scene.joined(nil, function(shop, own)
		shop:product(2, {
			transient = function()
				own.server.task.wait(1)
				revives += 1
			end,
		})
	end)
	local purchase = scene:buy(2)
	scene:run(200)
	same({ purchase.decisions, revives }, { { "PurchaseGranted" }, 1 })
end

function specs.a_transient_handler_that_fails_is_owed_or_if_it_had_yielded_reported()
	local scene = Scene.joined(nil, function(shop, own)
		shop:product(2, {
			transient = function()
				own.server.task.wait(1)
				error("no character")
			end,
		})
		shop:product(3, { transient = Scene.always(false) })
	end)
	same(scene:buy(2).decisions, { "PurchaseGranted" })
	scene:heard("will not run again")
	same({ scene:buy(3).decisions, #scene:state().owed }, { { "NotProcessedYet" }, 1 })
end

function specs.a_legacy_function_that_throws_loses_no_owed_entry()
	local list = {}
	local scene = Scene.joined({ legacy = {
		at = function()
			return assert(list, "no list")
		end,
	} })
	scene.meddle = error
	scene:buy()
	scene.meddle, list = nil, nil
	scene:run(65)
	list = {}
	scene:run(65)
	same(scene:cash(), 100)
end

return specs
