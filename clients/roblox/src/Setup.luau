--!strict
-- Options into a context. A mistake throws here, at start-up, and not at the first sale.

local RunService = game:GetService("RunService")

local Signal = require(script.Parent.Signal)
local Sync = require(script.Parent.Sync)
local Types = require(script.Parent.Types)

local OPTIONS =
	{ "url", "game", "secret", "profiles", "legacy", "field", "keep", "poll", "validate", "players", "studio" }
local SHAPES = { "array", "set", "idsOrder", "ledger" }

local Setup = {}

function Setup.expect(holds: any, message: string)
	if not holds then
		error(`GrantOnce: {message}`, 3)
	end
end

function Setup.onlyKeys(given: any, known: { string })
	Setup.expect(type(given) == "table", "expected a table of options")
	for key in given :: Types.Data do
		Setup.expect(table.find(known, key), `unknown option "{key}"; expected one of {table.concat(known, ", ")}`)
	end
end

-- Purchases in Studio are free, so they reach a ledger only if one is set aside for them, and have a cursor of their own.
local function choose(options: Types.Options): (Types.Endpoint?, string)
	local url, name, secret, slot = options.url, options.game, options.secret, options.game
	local key: string? = nil
	if RunService:IsStudio() then
		local studio = options.studio
		if studio == nil then
			return nil, "studio"
		end
		url, name, secret, key = studio.url or url, studio.game or name, studio.secret or secret, studio.key
		Setup.expect(
			url ~= options.url or name ~= options.game,
			"`studio` must name another `url` or `game` than the live one"
		)
		slot = `studio:{name}`
	end
	if url == nil then
		return nil, slot
	end
	Setup.expect(secret or key, "`secret` must name the Secret that holds the game key")
	return { url = string.gsub(url, "/+$", ""), game = name, secret = secret, key = key }, slot
end

function Setup.context(options: Types.Options): Types.Context
	Setup.onlyKeys(options, OPTIONS)
	Setup.expect(type(options.game) == "string", "`game` must be the game's name in the service's config")
	Setup.expect(
		(options.keep or 1) >= 1 and (options.poll or 5) >= 5,
		"`keep` must be at least 1, and `poll` at least 5"
	)
	local legacy: any = options.legacy
	if type(legacy) == "table" then
		Setup.expect(
			legacy.at and table.find(SHAPES, legacy.shape or "array"),
			"`legacy` needs `at`, and a `shape` of array, set, idsOrder or ledger"
		)
	end
	local endpoint, slot = choose(options)
	local context: Types.Context
	context = {
		options = options,
		endpoint = endpoint,
		field = options.field or "GrantOnce",
		slot = slot,
		keep = options.keep or 1000,
		products = {},
		gifts = {},
		passes = {},
		subscriptions = {},
		present = {},
		up = true,
		wanted = {},
		round = 0,
		syncing = false,
		unreported = {},
		reporting = false,
		withdrawals = {},
		said = {},
		granted = Signal.new(),
		errors = Signal.new(),
		wake = function(presence: Types.Presence)
			Sync.wake(context, presence)
		end,
	}
	return context
end

return Setup
