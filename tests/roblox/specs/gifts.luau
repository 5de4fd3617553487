local Scene = require("specs/scene")

local same = Scene.same
local specs = {}

local function shopWithGifts()
	return Scene.joined(nil, function(shop)
		shop:gift(9, { gives = 1 })
	end)
end

local function give(scene, recipient, buys)
	assert(scene:call("promptGift", scene.player, 9, recipient))
	local purchase = scene.world:finishPrompt(scene.player, buys)
	scene:run()
	return purchase
end

-- What players 7, 8 and 9 have once all have joined.
local function cash(scene)
	local eight, nine = scene.server:join(8), scene.server:join(9)
	scene:run(8)
	return { scene:cash(), scene.server.profiles[eight].Data.Cash, scene.server.profiles[nine].Data.Cash }
end

function specs.a_gift_reaches_a_recipient_who_left_while_the_prompt_was_open()
	local scene = shopWithGifts()
	local friend = scene.server:join(8)
	assert(scene:call("promptGift", scene.player, 9, friend))
	scene.server:leave(friend)
	local purchase = scene.world:finishPrompt(scene.player, true)
	scene:run()
	same({ scene:offerAgain(purchase), cash(scene) }, { "PurchaseGranted", { 0, 100, 0 } })
end

function specs.with_no_intent_the_buyer_gets_the_gift()
	local scene = shopWithGifts()
	give(scene, 8, false)
	same({ scene:buy(9).decisions, cash(scene) }, { { "PurchaseGranted" }, { 100, 0, 0 } })
end

function specs.nothing_is_prompted_unless_the_intent_is_stored_and_a_late_one_captures_nothing()
	local scene = shopWithGifts()
	scene.world.network = function(_, method)
		return if method == "PUT" then { before = 8 } else nil
	end
	same({ scene:call("promptGift", scene.player, 9, 8), scene.player.prompted == nil }, { false, true })
	scene:outage(false)
	assert(scene:call("promptGift", scene.player, 9, 9))
	scene:run()
	scene.world:finishPrompt(scene.player, true)
	scene:run()
	same(cash(scene), { 0, 0, 100 })
end

function specs.a_gift_paid_for_in_an_outage_waits_and_keeps_its_recipient()
	local scene = shopWithGifts()
	assert(scene:call("promptGift", scene.player, 9, 8))
	scene:outage(true)
	local purchase = scene.world:finishPrompt(scene.player, true)
	scene:run(200)
	scene:outage(false)
	same({ purchase.decisions, (scene:call("promptGift", scene.player, 9, 9)) }, { {}, false })
	scene.server:crash()
	scene:newServer()
	scene:join()
	give(scene, 9, true)
	same(cash(scene), { 0, 100, 100 })
end

function specs.an_old_receipt_does_not_claim_the_intent_of_an_open_prompt()
	local scene = shopWithGifts()
	scene.world:desk("PUT", "/players/7/gifts/01", { to = 8, product = 9, gives = 1, in_game = true })
	assert(scene:call("promptGift", scene.player, 9, 9))
	scene:buy(9)
	scene.world:finishPrompt(scene.player, false)
	scene:run()
	same(cash(scene), { 0, 100, 0 })
end

function specs.a_refunded_gift_is_revoked_from_its_recipient()
	local scene = shopWithGifts()
	scene:buy()
	scene:refund(give(scene, 8, true).name)
	give(scene, 9, true)
	scene:run(65)
	same(cash(scene), { 100, 0, 100 })
end

function specs.a_gift_arrives_though_its_buyer_never_closes_the_dialog()
	local scene = shopWithGifts()
	scene:run(10)
	assert(scene:call("promptGift", scene.player, 9, 8))
	same({ scene:buy(9).decisions, cash(scene) }, { { "PurchaseGranted" }, { 0, 100, 0 } })
end

return specs
