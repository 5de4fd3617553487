local Scene = require("specs/scene")

local same = Scene.same
local specs = {}

function specs.however_the_service_is_down_no_sale_stops_and_it_is_told_later()
	for _, fate in
		{ { drop = true }, { loseReply = true }, { after = 1e9 }, { status = 502 }, { status = 200 }, { status = 429 } }
	do
		local scene = Scene.joined()
		scene.world.network = Scene.always(fate)
		local first = scene:buy()
		scene:run(3)
		local second = scene.world:buy(scene.player, 1)
		scene:run(1)
		same(
			{ first.acknowledged, second.acknowledged, scene:cash(), scene.shop:available() },
			{ true, true, 200, false }
		)
		scene:outage(false)
		scene:run(60)
		same(
			{ scene:statuses(), scene:cash(), scene:state().pending, scene.shop:available() },
			{ { "delivered", "delivered" }, 200, {}, true }
		)
		scene.world:desk("DELETE", "/players/7")
	end
end

function specs.request_async_throwing_for_the_rate_limit_stops_no_sale()
	local scene = Scene.joined()
	scene.server.otherRequests = 500
	same({ scene:buy().decisions, scene:cash() }, { { "PurchaseGranted" }, 100 })
	scene:heard("exceeded limit")
end

function specs.a_player_who_first_joins_in_an_outage_can_buy_and_the_next_server_reports_it()
	local scene = Scene.new()
	scene:outage(true)
	scene:join()
	same(scene:buy().decisions, { "PurchaseGranted" })
	scene.server:crash()
	scene:outage(false)
	scene:newServer()
	scene:join()
	scene:run(65)
	same({ scene:cash(), scene:statuses(), scene:state().pending }, { 100, { "delivered" }, {} })
end

function specs.once_the_list_of_ids_has_lost_any_the_callback_waits_for_the_service()
	local scene = Scene.joined({ keep = 2 })
	local first = scene:buy()
	scene:buy()
	scene:buy()
	scene:outage(true)
	scene:offerAgain(first)
	local purchase = scene:buy()
	scene:run(600)
	same({ #first.decisions, purchase.decisions, scene:cash(), #scene.server.requests < 120 }, { 1, {}, 300, true })
	scene:outage(false)
	scene:run(40)
	same({ first.decisions[2], purchase.decisions, scene:cash() }, { "PurchaseGranted", { "PurchaseGranted" }, 400 })
end

function specs.a_local_grant_is_passed_over_even_after_it_has_left_the_list()
	local scene = Scene.joined({ keep = 1 })
	scene:outage(true)
	scene:buy()
	scene:supportGrants("a", 1)
	scene:supportGrants("b", 1)
	scene:outage(false)
	scene:run(90)
	same(scene:cash(), 102)
end

function specs.a_handler_that_fails_in_an_outage_grants_nothing()
	local scene = Scene.joined()
	scene:outage(true)
	scene.meddle = error
	same({ scene:buy().decisions, scene:cash(), scene:state().pending }, { { "NotProcessedYet" }, 0, {} })
end

function specs.a_name_stays_in_the_list_until_its_save_is_confirmed()
	local scene = Scene.joined({ keep = 1 })
	scene:run(45)
	scene.world.savesFail = Scene.always(true)
	local purchase = scene:buy()
	scene:supportGrants("crowds it out", 1)
	scene:run(10)
	scene.world.savesFail = Scene.always(false)
	scene:run(30)
	same({ purchase.decisions, scene:cash() }, { { "PurchaseGranted" }, 101 })
end

return specs
