--!strict
-- Ready-made `profiles`. Only a finished save counts as one: never a request for it, nor a transform that ran.

local Types = require(script.Parent.Types)

local Profiles = {}

local function copy(value: any): any
	if type(value) ~= "table" then
		return value
	end
	local clone: Types.Data = table.clone(value :: Types.Data)
	for key, inner in clone do
		clone[key] = copy(inner)
	end
	return clone
end

-- `find` gives the player's ProfileStore profile, or nil while it loads.
function Profiles.ProfileStore(find: (Player) -> any): Types.Profiles
	return {
		data = function(player: Player): any
			local profile = find(player)
			return profile and profile:IsActive() and profile.Data
		end,
		saved = function(player: Player): Types.Data?
			local profile = find(player)
			return profile and profile.LastSavedData
		end,
		save = function(player: Player)
			local profile = find(player)
			if profile and profile:IsActive() then
				profile:Save()
			end
		end,
	}
end

-- `data` gives the live table, as it was loaded. `save` is the game's own save, and returns what `UpdateAsync` returned.
function Profiles.DataStore(store: { data: (Player) -> any, save: (Player) -> any }): Types.Profiles
	local saved: { [Player]: Types.Data } = {}
	local saving: { [Player]: boolean } = {}
	local queued: { [Player]: boolean } = {}
	game:GetService("Players").PlayerRemoving:Connect(function(player: Player)
		task.delay(60, function()
			saved[player] = nil
			saving[player] = nil
		end)
	end)

	local function data(player: Player): any
		local live = store.data(player)
		if live and saved[player] == nil then
			saved[player] = copy(live)
		end
		return live
	end
	local function save(player: Player)
		-- One at a time, so that an earlier save cannot land on a later one.
		if queued[player] then
			return
		end
		queued[player] = true
		while saving[player] do
			task.wait(0.1)
		end
		queued[player] = nil
		local live = data(player)
		if not live then
			return
		end
		local before = copy(live)
		saving[player] = true
		local ok, stored = pcall(store.save, player)
		saving[player] = nil
		if not ok then
			error(stored, 0)
		elseif type(stored) ~= "table" then
			error("`save` must return what UpdateAsync returned; nothing is acknowledged until it does", 0)
		end
		-- The live table may have changed while it was being saved.
		saved[player] = if stored == live then before else copy(stored)
	end
	return {
		data = data,
		saved = function(player: Player): Types.Data?
			return saved[player]
		end,
		save = save,
	}
end

return Profiles
