local Scene = require("specs/scene")

local same = Scene.same
local specs = {}

function specs.row_26_a_receipt_that_left_the_profiles_list_never_applies_again()
	local scene = Scene.joined()
	local first = scene:buy()
	for _ = 1, 101 do
		for _ = 1, 10 do
			scene:supportGrants(`n{math.random()}`, 0)
		end
	end
	scene:rejoin(function(world)
		world:run(1)
	end)
	scene:run(60)
	same({ #scene:state().seen, table.find(scene:state().seen, first.name) == nil }, { 1000, true })
	same({ scene:offerAgain(first), #first.decisions, scene:cash() }, { "PurchaseGranted", 2, 100 })
end

function specs.row_27_the_id_lists_of_other_libraries_are_honoured_and_added_to()
	local meta, now = { KeepBlox = { receipts = { "p1" } } }, 1800000013
	for _, case in
		{
			{ "List", { "p1" }, { "p1", "p2" } },
			{ "List", { p1 = true }, { p1 = true, p2 = true } },
			{
				"List",
				{ Ids = { p1 = true }, Order = { "p1" } },
				{ Ids = { p1 = true, p2 = true }, Order = { "p1", "p2" } },
			},
			{ { at = Scene.always(meta.KeepBlox) }, meta, { KeepBlox = { receipts = { "p1", "p2" } } } },
			{
				"List._Received",
				{ _Received = { ["o:order:p1"] = "1#terms", ["t:p2"] = 1 } },
				{
					_Received = {
						["o:order:p1"] = "1#terms",
						["t:p2"] = 1,
						["o:receipt:p2"] = now,
						["o:order:p2"] = now,
						["o:p2"] = now,
					},
				},
			},
			{
				{ at = "List", shape = "ledger", prefix = "buy-" },
				{ ["o:buy-p1"] = 1 },
				{ ["o:buy-p1"] = 1, ["o:buy-p2"] = now },
			},
		}
	do
		local scene = Scene.new({ legacy = case[1] })
		scene.world:store(7, host.encode({ Cash = 100, List = case[2] }))
		scene:join()
		same({ scene:buy().decisions, scene:cash() }, { { "PurchaseGranted" }, 100 })
		scene:buy()
		same({ scene:cash(), if case[2] == meta then meta else scene.world:stored(7).List }, { 200, case[3] })
		scene.world:desk("DELETE", "/players/7")
	end
end

function specs.an_entry_that_old_code_granted_meanwhile_is_passed_over_and_can_be_refunded()
	local scene = Scene.joined({ legacy = "List" })
	scene.world:desk("POST", "/receipts", { PurchaseId = "old", PlayerId = 7, ProductId = 1, in_game = true })
	scene:rejoin(function(world)
		local data = world:stored(7)
		data.Cash, data.List = 100, { "old" }
		world:store(7, host.encode(data))
	end)
	same({ scene:cash(), scene:state().cursor.seq }, { 100, 1 })
	scene:refund("receipt:old")
	scene:run(70)
	same(scene:cash(), 0)
end

function specs.row_29_and_34_any_id_can_be_a_name_and_a_replay_a_refusal_and_other_terms_differ()
	local scene = Scene.joined()
	local function grant(amount)
		return (scene:call("grant", scene.player, "order/88 é", "cash", { amount = amount }))
	end
	same(
		{ grant(5), grant(5), grant(6), (scene:call("spend", 7, "other", "coins", 1)) },
		{ "applied", "replayed", "mismatch", "refused" }
	)
	scene:run()
	same({ scene:cash(), (scene:call("didApply", 7, "order/88 é")) }, { 5, true })
end

function specs.row_31_an_empty_or_missing_name_is_invalid()
	local scene = Scene.joined()
	local requests = #scene.server.requests
	same({
		scene:call("grant", 7, "", 1),
		scene:call("spend", 7, nil, "coins", 1),
		select(2, scene:call("didApply", 7, "")),
	}, { "invalid", "invalid", "invalid" })
	same(
		{ scene:call("grant", 7, "\255", 1), (scene:call("decide", { PurchaseId = "", PlayerId = 7, ProductId = 1 })) },
		{ "invalid", "NotProcessedYet" }
	)
	same({ scene.runs, #scene.server.requests }, { 0, requests })
end

function specs.row_35_a_grant_can_refuse_by_the_state()
	local scene = Scene.joined()
	scene.meddle = function(data)
		return data.Cash <= 100, "already rich"
	end
	same(
		{ scene:buy().decisions, scene:buy().decisions, scene:cash() },
		{ { "PurchaseGranted" }, { "NotProcessedYet" }, 100 }
	)
	scene:heard("already rich")
end

function specs.row_37_did_apply_is_true_false_or_nil_with_a_reason()
	local scene = Scene.joined()
	scene:buy()
	same({ scene:call("didApply", 7, "receipt:p1"), (scene:call("didApply", 7, "receipt:p2")) }, { true, false })
	same({ (scene:call("balance", 7, "coins")), (scene:call("balance", 7, "passes.vip")) }, { 0, false })
	scene:outage(true)
	local applied, reason = scene:call("didApply", 7, "receipt:p1")
	same({ applied == nil, reason, scene:call("balance", 7, "coins") == nil }, { true, "unresolved", true })
end

function specs.a_client_carries_on_across_a_move_to_dynamodb_and_back()
	local scene = Scene.joined()
	local first = scene:buy()
	for round, store in { "dynamodb", "sqlite" } do
		for _ = 1, 5 do
			scene:buy()
		end
		scene:outage(true)
		scene:supportGrants(store, 1)
		scene:buy()
		host.moveTo(store)
		scene:outage(false)
		scene:run(90)
		same({ scene:offerAgain(first), scene:cash() }, { "PurchaseGranted", 100 + 601 * round })
	end
	same(
		{ #scene.world:entries(7), scene:state().cursor.seq, scene:state().repairs, scene:state().pending },
		{ 15, 15, 0, {} }
	)
end

return specs
