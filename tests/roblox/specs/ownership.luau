local Scene = require("specs/scene")

local same = Scene.same
local specs = {}

local function sellsVip(shop)
	shop:pass(77, {
		grant = function(data)
			data.Vip = true
			data.Cash += 1000
		end,
		already = function(data)
			return data.Vip
		end,
	})
end

function specs.row_40_unknown_ownership_changes_nothing_and_is_asked_again()
	for knob, value in { marketplaceDown = true, marketplaceDelay = 1e9 } do
		local scene = Scene.new(nil, sellsVip)
		scene.world.passes["7/77"], scene.world[knob] = true, value
		scene:join()
		same({ scene:cash(), scene:call("owns", scene.player, 77) == nil }, { 0, true })
		scene.world[knob] = nil
		scene:run(65)
		same(
			{ scene:cash(), scene:call("owns", scene.player, 77), scene:call("owns", scene.player, 78) },
			{ 1000, true, false }
		)
		scene.world:desk("DELETE", "/players/7")
	end
end

function specs.row_41_a_pass_is_granted_when_its_prompt_finishes_and_its_bonus_only_once()
	local scene = Scene.joined(nil, sellsVip)
	local finished = scene.server.market.PromptGamePassPurchaseFinished
	finished.fire(scene.player, 77, false)
	scene:run()
	same(scene:cash(), 0)
	scene.world.passes["7/77"] = true
	finished.fire(scene.player, 77, true)
	scene:run()
	same({ scene:cash(), scene:call("owns", scene.player, 77) }, { 1000, true })
	scene:data().Vip = nil
	scene:rejoin()
	same({ scene:cash(), #scene.world:entries(7), #scene.server.requests }, { 1000, 1, 1 })
end

function specs.a_pass_that_old_code_has_rewarded_gives_no_second_bonus()
	local scene = Scene.new(nil, sellsVip)
	scene.world.passes["7/77"] = true
	scene.world:store(7, host.encode({ Cash = 0, Vip = true }))
	scene:join()
	same({ scene:cash(), scene.server.granted, scene.world:entries(7)[1].name }, { 0, {}, "pass:77" })
end

function specs.a_subscription_is_rewarded_once_for_each_month_paid_since_its_date()
	local scene = Scene.new(nil, function(shop)
		shop:subscription("EXP-1", {
			since = "2027-02-01",
			grant = function(data)
				data.Cash += 5
			end,
		})
	end)
	local function cycle(month, status)
		local start = os.time({ year = 2027, month = month, day = 1, hour = 0 })
		return {
			CycleStartTime = { UnixTimestamp = start },
			PaymentStatus = scene.server.globals.Enum.SubscriptionPaymentStatus[status],
		}
	end
	scene.world.payments[7] = { cycle(1, "Paid"), cycle(2, "Paid"), cycle(3, "Refunded") }
	scene:join()
	scene:rejoin()
	same(scene:cash(), 5)
	table.insert(scene.world.payments[7], cycle(4, "Paid"))
	scene.server.services.Players.UserSubscriptionStatusChanged.fire(scene.player, "EXP-1")
	scene:run()
	same(scene:cash(), 10)
end

function specs.with_no_service_a_pass_outlasts_the_list_of_ids()
	local scene = Scene.new({ url = false, keep = 1 }, sellsVip)
	scene.world.passes["7/77"] = true
	scene:join()
	same(scene:buy().decisions, { "PurchaseGranted" })
	scene:data().Vip = nil
	scene:rejoin()
	same(scene:cash(), 1100)
end

return specs
