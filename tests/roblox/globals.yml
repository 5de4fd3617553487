# For selene: the globals that Roblox adds to Luau, and the tests' `host`.
globals:
  DateTime: { any: true }
  Enum: { any: true }
  game: { any: true }
  host: { any: true }
  script: { any: true }
  task: { any: true }
  warn: { any: true }
