-- One seed of the random test: a stormy quarter of an hour, a calm, and the audit.

local World = require("fake/World")
local audit = require("random/auditor")
local games = require("random/games")

local PLAYERS, SERVERS, STEPS = 6, 3, 900

return function(seed)
	math.randomseed(seed)
	local world, faults, storm = World.new(), 0, true
	local servers, players, truths, downUntil = {}, {}, {}, 0
	local keep, oldShare, damageShare = ({ 4, 1000 })[math.random(2)], math.random(0, 1) * 0.3, math.random(0, 1)

	local function chance(share)
		local strikes = storm and math.random() < share
		faults += if strikes then 1 else 0
		return strikes
	end
	local function pick(list)
		return list[math.random(math.max(1, #list))]
	end
	local function startServer(slot)
		servers[slot] = world:server()
		if storm and math.random() < oldShare then
			games.old(servers[slot])
		else
			games.new(servers[slot], keep, function()
				return chance(0.1)
			end)
		end
	end

	function world.network()
		if storm and world.clock.now < downUntil or chance(0.03) then
			return { drop = true }
		end
		return {
			loseReply = chance(0.05),
			before = math.random() * if chance(0.03) then 8 else 0.2,
			after = math.random() * if chance(0.05) then 8 else 0.2,
		}
	end
	function world.saveDelay()
		return math.random() * if chance(0.05) then 5 else 0.3
	end
	function world.savesFail()
		return chance(0.1)
	end
	function world.losesAnswer()
		return chance(0.1)
	end

	local function bought(purchase, userId)
		purchase.truth = { at = purchase.at }
		truths[userId].wanted[purchase.name] = purchase.truth
	end
	local function offline(userId)
		return not (players[userId] and players[userId].Parent)
			and world.locks[userId] == nil
			and world.versions[userId]
	end

	local actions = {}
	local function action(weight, act)
		for _ = 1, weight do
			table.insert(actions, act)
		end
	end
	action(30, function(userId, player)
		if player and not player.prompted then
			bought(world:buy(player, games.PRODUCT), userId)
		end
	end)
	action(8, function(_, player)
		local server, recipient = player and player.server, math.random(PLAYERS)
		if server and server.shop then
			server.task.spawn(function()
				if server.shop:promptGift(player, games.GIFT, recipient) then
					server.task.wait(math.random() * 3)
					local purchase = player.Parent and world:finishPrompt(player, math.random() < 0.7)
					if purchase then
						purchase.recipient = recipient
						truths[recipient].gifts += 1
					end
				end
			end)
		end
	end)
	action(10, function(userId, player)
		if player then
			player.server:leave(player)
		end
		players[userId] = if math.random() < 0.75 then pick(servers):join(userId) else nil
	end)
	action(10, function(userId, player)
		players[userId] = player or pick(servers):join(userId)
	end)
	-- Any receipt can come again, at any time, on any server.
	action(10, function()
		local purchase = pick(world.purchases)
		if purchase then
			(purchase.truth or {}).repeated = true
			pick(servers):offer(purchase)
		end
	end)
	action(4, function(userId)
		local name = `ticket:{world.clock.now}`
		world:desk("POST", `/players/{userId}/ops`, { once = name, product = games.PRODUCT, in_game = true })
		truths[userId].wanted[name] = { at = world.clock.now }
	end)
	action(3, function()
		local purchase = pick(world.purchases)
		if purchase and not purchase.refunded then
			world:desk("POST", `/players/{purchase.receipt.PlayerId}/refunds`, { once = purchase.name })
			purchase.refunded = true
			if purchase.truth then
				purchase.truth.refunded = true
			else
				truths[purchase.recipient].gifts -= 1
			end
		end
	end)
	action(2, function()
		local slot = math.random(SERVERS)
		if chance(1) then
			servers[slot]:crash()
			startServer(slot)
		end
	end)
	action(1, function()
		downUntil = if chance(0.7) then world.clock.now + math.random(60) else downUntil
	end)
	action(8, function(userId)
		if offline(userId) and chance(damageShare) then
			local versions = world.versions[userId]
			world.versions[userId] = if math.random() < 0.3
				then nil
				else table.move(versions, 1, math.random(#versions), 1, {})
			truths[userId].damagedAt = world.clock.now
		end
	end)

	for slot = 1, SERVERS do
		startServer(slot)
	end
	for userId = 1, PLAYERS do
		truths[userId] = { wanted = {}, gifts = 0 }
	end
	for _ = 1, STEPS do
		local userId = math.random(PLAYERS)
		pick(actions)(userId, players[userId] and players[userId].Parent and players[userId] or nil)
		world:run(math.random() ^ 3 * 4)
	end

	storm = false
	for _, server in servers do
		server:crash()
	end
	world:run(10)
	startServer(1)
	for userId = 1, PLAYERS do
		servers[1]:join(userId)
	end
	local doubled, lost = 0, 0
	for _, excused in { true, false } do
		world:run(200)
		for userId, truth in truths do
			local entries = world:entries(userId)
			local twice, missing, notes, skipped = audit(world:stored(userId), entries, truth, excused)
			doubled, lost = doubled + twice, lost + missing
			for _, note in notes do
				print(`seed {seed}, player {userId}: {note}`)
			end
			for _, entry in if skipped and excused then entries else {} do
				world:desk("POST", `/players/{userId}/redeliveries`, { seq = entry.seq, once = `again:{entry.seq}` })
			end
		end
	end
	for _, purchase in world.purchases do
		local story = `{host.encode(purchase.receipt)} got {host.encode(purchase.decisions)}`
		assert(purchase.acknowledged, `never acknowledged: {story}, with errors {host.encode(servers[1].errors)}`)
	end
	for _, message in servers[1].errors do
		assert(not string.match(message, "^failed"), message)
	end
	return { #world.purchases, faults, doubled, lost }
end
