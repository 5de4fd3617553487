-- Virtual time, and Roblox's `task` library on top of it.

local Clock = {}
Clock.__index = Clock

local FRAME = 1 / 60

function Clock.new(jitter)
	return setmetatable({ now = 0, queue = {}, jitter = jitter }, Clock)
end

function Clock:after(seconds, work)
	local at, queue = self.now + seconds, self.queue
	-- Latest first, so that the next is taken from the end.
	local low, high = 1, #queue + 1
	while low < high do
		local middle = (low + high) // 2
		if queue[middle].at > at then
			low = middle + 1
		else
			high = middle
		end
	end
	table.insert(queue, low, { at = at, work = work })
end

function Clock:run(seconds)
	local stop, queue = self.now + seconds, self.queue
	while #queue > 0 and queue[#queue].at <= stop do
		local event = table.remove(queue)
		self.now = event.at
		event.work()
	end
	self.now = stop
end

-- No thread of a dead owner runs again. An error that nothing catches fails the test.
function Clock:tasks(owner)
	local task = {}
	function task.spawn(work, ...)
		local thread = if type(work) == "thread" then work else coroutine.create(work)
		if not owner.dead and coroutine.status(thread) == "suspended" then
			local ok, why = coroutine.resume(thread, ...)
			assert(ok, not ok and debug.traceback(thread, tostring(why)))
		end
		return thread
	end
	function task.delay(seconds, work, ...)
		local arguments = table.pack(...)
		self:after(seconds, function()
			task.spawn(work, table.unpack(arguments, 1, arguments.n))
		end)
	end
	function task.defer(work, ...)
		task.delay(0, work, ...)
	end
	function task.wait(seconds)
		task.delay(math.max(seconds or 0, FRAME) + self.jitter() * FRAME, coroutine.running())
		coroutine.yield()
	end
	task.cancel = coroutine.close
	return task
end

return Clock
