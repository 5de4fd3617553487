-- The game that most specs play: player 7, and product 1, which gives 100 cash.

local World = require("fake/World")

local Scene = { always = World.always }
Scene.__index = Scene

function Scene.same(actual, expected)
	local found, wanted = host.encode({ value = actual }), host.encode({ value = expected })
	if found ~= wanted then
		error(`expected {wanted}, found {found}`, 2)
	end
end

function Scene.throws(pattern, work, ...)
	local ok, why = pcall(work, ...)
	if ok or not string.find(why, pattern, 1, true) then
		error(`expected an error with "{pattern}", found {why}`, 2)
	end
end

-- `setUp` registers more products on every server.
function Scene.new(options, setUp, settings)
	local scene =
		setmetatable({ world = World.new(), options = options, setUp = setUp, settings = settings, runs = 0 }, Scene)
	scene:newServer()
	return scene
end

function Scene.joined(...)
	local scene = Scene.new(...)
	scene:join()
	return scene
end

function Scene:newServer()
	self.server = self.world:server(self.settings)
	self.shop = self.server:newShop(self.options)
	self.shop:product(1, {
		grant = function(data)
			self.runs += 1
			data.Cash += 100
			if self.meddle then
				return self.meddle(data)
			end
			return nil
		end,
		revoke = function(data)
			data.Cash = math.max(0, data.Cash - 100)
		end,
	})
	self.shop:product("cash", {
		grant = function(data, entry)
			data.Cash += entry.args.amount
		end,
	})
	if self.setUp then
		self.setUp(self.shop, self)
	end
	self.shop:bind()
end

function Scene:run(seconds)
	self.world:run(seconds or 5)
end

function Scene:join()
	self.player = self.server:join(7)
	self:run(8)
end

function Scene:leave()
	self.server:leave(self.player)
	self:run(2)
end

-- `meanwhile` runs while the player is offline.
function Scene:rejoin(meanwhile)
	self:leave()
	if meanwhile then
		meanwhile(self.world)
	end
	self:newServer()
	self:join()
end

function Scene.wipe(world)
	world.versions[7] = nil
end

-- Returns what rolls the profile back to how it is stored now.
function Scene:checkpoint()
	local text = host.encode(self.world:stored(7))
	return function(world)
		world:store(7, text)
	end
end

function Scene:buy(product)
	local purchase = self.world:buy(self.player, product or 1)
	self:run()
	return purchase
end

function Scene:offerAgain(purchase)
	self.server:offer(purchase)
	self:run()
	return purchase.decisions[#purchase.decisions]
end

function Scene:data()
	return self.server.profiles[self.player].Data
end

function Scene:state()
	return self:data().GrantOnce.obby
end

function Scene:cash()
	return self:data().Cash
end

function Scene:call(method, ...)
	local arguments = table.pack(...)
	return self.server:call(function()
		return self.shop[method](self.shop, table.unpack(arguments, 1, arguments.n))
	end)
end

function Scene:supportGrants(name, amount)
	self.world:desk(
		"POST",
		"/players/7/ops",
		{ once = name, product = "cash", args = { amount = amount }, in_game = true }
	)
end

function Scene:refund(name)
	self.world:desk("POST", "/players/7/refunds", { once = name })
end

-- The status of each entry on the support page, newest first.
function Scene:statuses()
	local statuses = {}
	for _, line in self.world:desk("GET", "/players/7/history").entries do
		table.insert(statuses, line.status)
	end
	return statuses
end

function Scene:outage(isOn)
	self.world.network = World.always(if isOn then { drop = true } else nil)
end

-- Asserts that exactly one error has been heard with this text in it.
function Scene:heard(text)
	local count = 0
	for _, message in self.server.errors do
		count += if string.find(message, text, 1, true) then 1 else 0
	end
	if count ~= 1 then
		error(`expected one error with "{text}", found {host.encode(self.server.errors)}`, 2)
	end
end

return Scene
