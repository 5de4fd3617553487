--!strict
-- The shapes that the modules share. `State` is stored in players' data, so it is a format: see docs/architecture.md.

export type Data = { [any]: any }
export type Id = number | string
export type Decision = "PurchaseGranted" | "NotProcessedYet"
export type Receipt = { PurchaseId: string, PlayerId: number, ProductId: number, [string]: any }

export type Target = { seq: number, name: string, grants: string?, args: any }

export type Entry = {
	-- Zero for a grant made here before the service has it.
	seq: number,
	name: string,
	derived: boolean?,
	kind: string?,
	grants: string?,
	args: any,
	in_game: boolean?,
	receipt: any,
	refunds: string?,
	target: Target?,
	-- The seq of an owed entry that support has given up.
	dismisses: number?,
}

export type Cursor = { seq: number, ledger: string?, id: string?, at: number? }
export type Owed = { entry: Entry, error: string }

-- A purchase, pass or reward for the service to record under its name.
export type Claim = { name: string, product: string, path: string, body: Data }

export type State = {
	format: number,
	id: string,
	cursor: Cursor?,
	owed: { Owed },
	-- The names that this data has had, oldest first.
	seen: { string },
	-- `seen` has lost none, so a name that it lacks has not been granted to this data.
	complete: boolean,
	-- Granted here, and not yet passed by the feed.
	pending: { Claim },
	-- After a wipe the data lacks the entries up to `skipped`, but for those in `regained`.
	skipped: number,
	regained: { number },
	repairs: number,
}

export type Handler = (any, Entry) -> ...any

export type Product = {
	grant: Handler?,
	revoke: Handler?,
	transient: ((Player, Entry) -> ...any)?,
	already: ((any) -> boolean)?,
	since: string?,
}

export type Profiles = {
	-- The live data: nil while it loads, false once its session has ended.
	data: (Player) -> any,
	-- The data as a finished save, or the load, had it.
	saved: (Player) -> Data?,
	-- Asks for a save. It need not wait for it.
	save: (Player) -> (),
}

export type Options = {
	url: string?,
	game: string,
	secret: any,
	profiles: Profiles?,
	legacy: any,
	field: string?,
	keep: number?,
	poll: number?,
	validate: ((any) -> (boolean, string?))?,
	players: ((number) -> Player?)?,
	studio: { url: string?, game: string?, secret: any, key: string? }?,
}

export type Connection = { Disconnect: (any) -> () }

export type Signal = {
	Connect: (any, (...any) -> ...any) -> Connection,
	-- False if nobody listens.
	fire: (...any) -> boolean,
}

export type Prompt = { product: string, link: string, open: boolean, received: boolean, at: number }

-- One player's stay on this server.
export type Presence = {
	player: Player,
	joinedAt: number,
	-- Changes to the state, and how many of them a save has been asked for, and when.
	changes: number,
	changesAsked: number,
	askedAt: number,
	-- The last round of delivery that this player was in, and the state whose cursor it found valid.
	round: number,
	validated: State?,
	retryAt: number?,
	proving: boolean,
	claims: { [string]: { granted: boolean? } },
	-- The seq of each pending claim that the service has taken.
	reported: { [string]: number },
	-- Passes bought during this stay, and whether Roblox failed to answer about any.
	bought: { [number]: boolean },
	unknown: boolean,
	prompt: Prompt?,
	giftsInFlight: number,
}

-- A player's live data. It is good only until the next yield.
export type Held = { presence: Presence, data: Data, state: State }

export type Endpoint = { url: string, game: string, secret: any, key: string? }

export type Context = {
	options: Options,
	-- Nil where there is no service: in Studio by default, and with no `url`.
	endpoint: Endpoint?,
	field: string,
	-- Which state under the field is this shop's.
	slot: string,
	keep: number,
	products: { [string]: Product },
	gifts: { [string]: string },
	passes: { number },
	subscriptions: { [string]: number },
	-- By user id, as is `wanted`.
	present: { [number]: Presence },
	up: boolean,
	wanted: { [number]: Presence },
	round: number,
	syncing: boolean,
	unreported: { { presence: Presence, claim: Claim } },
	reporting: boolean,
	withdrawals: { [string]: number },
	said: { [string]: number },
	granted: Signal,
	errors: Signal,
	-- Asks for a round of delivery. It is a field so that modules below `Sync` can call it.
	wake: (Presence) -> (),
}

-- `reason` is nil on success. `final` says that repeating the request would not help.
export type Reply = { body: any, reason: string?, message: string, final: boolean }

return {}
