-- The globals and services of one Roblox server, with the quirks that bite.

local items = {}

local function enum(...)
	local members = {}
	for _, name in { ... } do
		local item = newproxy(true)
		getmetatable(item).__index = { Name = name }
		members[name], items[item] = item, true
	end
	return members
end

local Enum = {
	ProductPurchaseDecision = enum("PurchaseGranted", "NotProcessedYet"),
	ReceiptDecision = enum("Processed", "NotProcessedYet"),
	ReceiptType = enum("DeveloperProduct"),
	CurrencyType = enum("Robux"),
	ProductPurchaseChannel = enum("InExperience"),
	SubscriptionPaymentStatus = enum("Paid", "Refunded"),
}

local function signal(task)
	local listeners = {}
	return {
		Connect = function(_, listener)
			table.insert(listeners, listener)
		end,
		fire = function(...)
			for _, listener in listeners do
				task.defer(listener, ...)
			end
		end,
	}
end

-- A script can add a prefix to a Secret and put it in a header, and nothing else.
local secrets = setmetatable({}, { __mode = "k" })

local function secret(text)
	local value = newproxy(true)
	getmetatable(value).__index = {
		AddPrefix = function(_, prefix)
			return secret(prefix .. text)
		end,
	}
	secrets[value] = text
	return value
end

local function httpService(world, server, task)
	local service, sent = {}, {}
	function service.JSONEncode(_, value)
		return host.encode(value)
	end
	function service.JSONDecode(_, text)
		return host.decode(text)
	end
	function service.UrlEncode(_, text)
		return (string.gsub(text, "%W", function(byte)
			return string.format("%%%02X", string.byte(byte))
		end))
	end
	function service.GenerateGUID()
		return (
			string.gsub("xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx", "x", function()
				return string.format("%X", math.random(0, 15))
			end)
		)
	end
	function service.GetSecret(_, name)
		return secret(assert(world.secrets[name], "Can't find secret with given key"))
	end
	function service.RequestAsync(_, request)
		while sent[1] and sent[1] <= world.clock.now - 60 do
			table.remove(sent, 1)
		end
		assert(#sent + (server.otherRequests or 0) < 500, "Number of requests exceeded limit")
		table.insert(sent, world.clock.now)
		local path = assert(string.match(request.Url, "^https://service%.test(/.*)"), "HttpError: DnsResolve")
		table.insert(server.requests, `{request.Method} {path}`)
		local fate = world.network(path, request.Method) or {}
		local authorization, status, body = request.Headers.Authorization, fate.status, "<html>"
		-- A request that has left arrives even if its server dies.
		world.clock:after(fate.before or 0.03, function()
			if not fate.drop and not fate.status then
				status, body = host.http(request.Method, path, secrets[authorization] or authorization, request.Body)
			end
		end)
		task.wait((fate.before or 0.03) + (fate.after or 0.03))
		assert(not fate.drop and not fate.loseReply, "HttpError: ConnectFail")
		return { Success = status < 300, StatusCode = status, Body = body }
	end
	return service
end

local function marketplaceService(world, server, task)
	local service = { PromptProductPurchaseFinished = signal(task), PromptGamePassPurchaseFinished = signal(task) }
	local cached = {}
	local function call()
		task.wait(world.marketplaceDelay or 0.1)
		assert(not world.marketplaceDown, "HTTP 500")
	end
	function service.BindReceiptHandler(_, _, handler, products)
		for _, product in products do
			server.handlers[product] = handler
		end
	end
	function service.PromptProductPurchase(_, player, product)
		player.prompted = product
	end
	function service.UserOwnsGamePassAsync(_, userId, pass)
		call()
		local key = `{userId}/{pass}`
		cached[key] = if cached[key] == nil then world.passes[key] == true else cached[key]
		return cached[key]
	end
	function service.GetUserSubscriptionPaymentHistoryAsync(_, player)
		call()
		return world.payments[player.UserId] or {}
	end
	return service
end

local function dataStore(world, task)
	local store = {}
	function store.GetAsync(_, key)
		task.wait(0.1)
		return world:stored(tonumber(key))
	end
	-- The transform runs twice, and on a failure its result is thrown away.
	function store.UpdateAsync(_, key, transform)
		transform(world:stored(tonumber(key)))
		task.wait(world.saveDelay())
		local text = host.encode(transform(world:stored(tonumber(key))))
		assert(not world.savesFail(), "502: API Services rejected request")
		world:store(tonumber(key), text)
		task.wait(world.saveDelay())
		return host.decode(text)
	end
	return store
end

return function(world, server)
	local task = world.clock:tasks(server)
	local services = {
		HttpService = httpService(world, server, task),
		MarketplaceService = marketplaceService(world, server, task),
		DataStoreService = {
			GetDataStore = function()
				return dataStore(world, task)
			end,
		},
		RunService = {
			IsStudio = function()
				return server.studio == true
			end,
		},
		MessagingService = {
			SubscribeAsync = function(_, topic, heard)
				task.wait(if world.messaging then 0.1 else 1e9)
				server.topics[topic] = heard
			end,
		},
		Players = {
			PlayerAdded = signal(task),
			PlayerRemoving = signal(task),
			UserSubscriptionStatusChanged = signal(task),
			GetPlayerByUserId = function(_, userId)
				return server.players[userId]
			end,
			GetPlayers = function()
				local players = {}
				for _, player in server.players do
					table.insert(players, player)
				end
				return players
			end,
		},
	}
	local globals = {
		task = task,
		Enum = Enum,
		game = {
			GetService = function(_, name)
				return assert(services[name], name)
			end,
		},
		os = {
			clock = function()
				return world.clock.now
			end,
			time = function()
				return 1800000000 + world.clock.now // 1
			end,
		},
		DateTime = {
			fromIsoDate = function(text)
				local year, month, day = string.match(text, "^(%d+)-(%d+)-(%d+)T")
				return year and { UnixTimestamp = os.time({ year = year, month = month, day = day, hour = 0 }) }
			end,
		},
		typeof = function(value)
			return if items[value or 0] then "EnumItem" else typeof(value)
		end,
		warn = function(text)
			table.insert(server.warnings, text)
		end,
		print = function(text)
			table.insert(server.printed, text)
		end,
	}

	local modules, script = {}, {}
	setmetatable(script, {
		__index = function(_, name)
			return if name == "Parent" then script else name
		end,
	})
	function globals.require(name)
		modules[name] = modules[name] or host.client(`src/{if name == "GrantOnce" then "init" else name}`, globals)
		return modules[name]
	end
	globals.script = script
	return setmetatable(globals, { __index = getfenv() }), services, signal
end
