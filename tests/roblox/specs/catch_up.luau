-- The cases in `tests/catch-up.json`, which a Rust session runs too. Between catch-ups the service is out of reach.

local Scene = require("specs/scene")

local PRODUCTS = { coins = 1, sword = 2 }

local function sellSwords(shop)
	shop:product(PRODUCTS.sword, {
		grant = function(data)
			data.Swords = (data.Swords or 0) + 1
			return not data.BagIsFull, "the bag is full"
		end,
		revoke = function(data)
			data.Swords -= 1
		end,
	})
end

local function catchUp(scene)
	scene:outage(false)
	scene:run(150)
	scene:outage(true)
	local owed = {}
	for _, item in scene:state().owed do
		table.insert(owed, item.entry.seq)
	end
	Scene.same(scene:state().pending, {})
	return { coins = scene:cash(), swords = scene:data().Swords or 0, owed = owed }
end

local function run(steps)
	local scene = Scene.joined(nil, sellSwords)
	local purchases = {}
	local function stored(name)
		return if purchases[name] then purchases[name].name else name
	end
	scene:outage(true)
	for _, step in steps do
		if step.store then
			local op = { once = stored(step.store), product = PRODUCTS[step.gives], in_game = true }
			scene.world:desk("POST", "/players/7/ops", op)
		elseif step.ahead and purchases[step.ahead] then
			scene:offerAgain(purchases[step.ahead])
		elseif step.ahead then
			purchases[step.ahead] = scene:buy(PRODUCTS[step.gives])
			scene:run(10)
			Scene.same(#scene:state().pending, 1)
		elseif step.refund then
			scene:refund(stored(step.refund))
		elseif step.bag then
			scene:data().BagIsFull = step.bag == "full"
		else
			Scene.same(catchUp(scene), step.caught_up)
		end
	end
end

local specs = {}
for name, steps in host.decode(host.read("tests/catch-up.json")).cases do
	specs[name] = function()
		run(steps)
	end
end
return specs
