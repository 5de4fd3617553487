-- For `tests/run bench client`: real milliseconds, which include the fake Roblox and the service.

local Scene = require("specs/scene")

local function millis(times, work)
	local start = os.clock()
	for _ = 1, times do
		work()
	end
	return (os.clock() - start) * 1000 / times
end

local function purchase(items)
	local scene = Scene.joined()
	scene:data().Items = {}
	for index = 1, items do
		scene:data().Items[index] = { id = `item-{index}`, level = index }
	end
	local took = millis(20, function()
		assert(scene:buy().acknowledged, "the purchase was not granted")
	end)
	scene.world:desk("DELETE", "/players/7")
	return took
end

local function minute(players)
	local scene = Scene.new()
	for userId = 1, players do
		scene.server:join(userId)
	end
	scene:run(30)
	return millis(5, function()
		scene:run(60)
	end)
end

return { purchase(30), purchase(9000), minute(20), minute(200) }
