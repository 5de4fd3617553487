local Scene = require("specs/scene")

local specs = {}

-- The sample's cursor is of a ledger that this service does not have, so it needs a repair first.
function specs.a_profile_of_format_1_takes_new_purchases_refunds_and_deliveries()
	local scene = Scene.new()
	scene.world:store(7, host.read("tests/formats/1/profile.json"))
	scene:join()
	host.command({ "redeliver", "--game", "obby", "7", "--repair", "--after", "0" })
	scene:run(130)
	local receipt = { PurchaseId = "new", PlayerId = 7, ProductId = 1 }
	Scene.same({ scene:call("decide", receipt), scene:cash(), scene:state().pending }, { "PurchaseGranted", 400, {} })
	scene:refund("receipt:new")
	scene:supportGrants("ticket:2", 5)
	scene:run(130)
	Scene.same(scene:cash(), 305)
end

return specs
