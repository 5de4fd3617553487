-- The part of ProfileStore that the client relies on: session locks, a `Save` that does not wait, and `LastSavedData`.

local AUTOSAVE_SECONDS = 40
local STEAL_SECONDS = 3

return function(world, task, userId, onEnd)
	local profile, active = {}, true

	local function write(isLast)
		task.wait(world.saveDelay())
		local owns = world.locks[userId] == profile
		if world.savesFail() then
			return false
		elseif owns then
			local copy = host.decode(host.encode(profile.Data))
			world.schema(copy)
			world:store(userId, host.encode(copy))
			world.locks[userId] = if isLast then nil else profile
		end
		local stored = world.versions[userId][#world.versions[userId]]
		task.wait(world.saveDelay())
		-- Even when another server has taken the profile, so that this is that server's data.
		profile.LastSavedData = host.decode(stored)
		if active and not owns then
			active = false
			onEnd()
		end
		return true
	end

	-- One write to a key at a time, in order.
	local tickets, serving = 0, 0
	local function save(isLast)
		local ticket = tickets
		tickets += 1
		while serving < ticket do
			task.wait(0.1)
		end
		while not write(isLast) and isLast do
			task.wait(1)
		end
		serving += 1
	end

	function profile.IsActive()
		return active
	end
	function profile.Save()
		world.saveRequests += 1
		task.spawn(save, false)
	end
	function profile.EndSession()
		if active then
			active = false
			task.spawn(save, true)
		end
	end

	task.wait(world.loadDelay)
	local asked = world.clock.now
	while world.locks[userId] and world.clock.now - asked < STEAL_SECONDS do
		task.wait(0.5)
	end
	world.locks[userId] = profile
	if world:stored(userId) == nil then
		world:store(userId, host.encode({ Cash = 0 }))
	end
	profile.Data, profile.LastSavedData = world:stored(userId), world:stored(userId)
	task.spawn(function()
		task.wait(AUTOSAVE_SECONDS)
		while active do
			save(false)
			task.wait(AUTOSAVE_SECONDS)
		end
	end)
	return profile
end
