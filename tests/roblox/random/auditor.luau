-- Holds a player's saved data against what was paid, granted and refunded. It knows nothing of the client:
-- it reads the counts that the game's handlers keep, and the service's public history.

-- `truth.wanted` maps each name to whether it was refunded, and `truth.gifts` is how many gifts should remain.
-- `excused` says that a wipe has skipped entries and support has not redelivered them yet.
return function(data, entries, truth, excused)
	local got, recorded, skipped = data.Got or {}, {}, false
	local doubled, lost, notes = 0, 0, {}
	local function judge(name, count, least, most)
		if count > most or count < least then
			doubled, lost = doubled + math.max(0, count - most), lost + math.max(0, least - count)
			table.insert(notes, `{name}: {count}, not {least} to {most}`)
		end
	end
	for _, entry in entries do
		recorded[entry.name] = true
		skipped = skipped or entry.kind == "Delivery.Skipped"
	end
	judge("a skip with no wipe or rollback", if skipped and not truth.damagedAt then -1 else 0, 0, 0)

	for name, item in truth.wanted do
		local count = got[name] or 0
		if not recorded[name] then
			-- Only the profile ever knew of it: old code granted it, or an outage did and the profile was then damaged.
			judge(name, count, if truth.damagedAt and truth.damagedAt > item.at then 0 else 1, 1)
		elseif item.refunded then
			-- After a wipe, old code cannot know that a receipt which comes again was refunded.
			judge(name, count, 0, if skipped and item.repeated then 1 else 0)
		else
			judge(name, count, if excused and skipped then 0 else 1, 1)
		end
	end

	local gifts = 0
	for name, count in got do
		if truth.wanted[name] == nil then
			judge(name, count, 0, if string.match(name, "^gift:") then 1 else 0)
			gifts += count
		end
	end
	judge("gifts", gifts, if excused and skipped then 0 else truth.gifts, truth.gifts)
	return doubled, lost, notes, skipped
end
