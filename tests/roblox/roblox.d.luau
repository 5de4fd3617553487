-- The part of Roblox's API that the client uses, for the type checker. Services are untyped.
declare extern type Player with
	UserId: number
	Name: string
	Parent: any
	Chatted: any
end
declare extern type DateTime with
	UnixTimestamp: number
end
declare DateTime: { fromIsoDate: (string) -> DateTime? }
declare game: { GetService: (any, string) -> any }
declare Enum: any
declare task: {
	spawn: (any, ...any) -> thread,
	defer: (any, ...any) -> thread,
	delay: (number, any, ...any) -> thread,
	wait: (number?) -> number,
	cancel: (thread) -> (),
}
declare function warn(...: any): ()
