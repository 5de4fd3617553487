--!strict
-- A listener runs on a thread of its own, so it can neither hold up nor break a sale.

local Types = require(script.Parent.Types)

local QUIET_SECONDS = 300

local Signal = {}

function Signal.new(): Types.Signal
	local listeners: { (...any) -> ...any } = {}
	local function connect(_: any, listener: (...any) -> ...any): Types.Connection
		table.insert(listeners, listener)
		local function disconnect(_: any)
			local index = table.find(listeners, listener)
			if index then
				table.remove(listeners, index)
			end
		end
		return { Disconnect = disconnect }
	end
	local function fire(...: any): boolean
		for _, listener in listeners do
			task.defer(listener, ...)
		end
		return #listeners > 0
	end
	return { Connect = connect, fire = fire }
end

-- Says an error once, however often it is met in the next minutes. With no listener it is a warning.
function Signal.complain(context: Types.Context, reason: string, message: string, player: Player?)
	local text = `GrantOnce: {if player then `player {player.UserId}: ` else ""}{message}`
	for old, at in context.said do
		if os.clock() - at > QUIET_SECONDS then
			context.said[old] = nil
		end
	end
	if context.said[text] == nil then
		context.said[text] = os.clock()
		if not context.errors.fire(text, reason, player) then
			warn(text)
		end
	end
end

-- Runs work that calls the game's own functions. One player's broken data must not stop delivery to the rest.
function Signal.guard(context: Types.Context, player: Player, work: () -> ())
	local ok, why = pcall(work :: any)
	if not ok then
		Signal.complain(context, "failed", tostring(why), player)
	end
end

return Signal
