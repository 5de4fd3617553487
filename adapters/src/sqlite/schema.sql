CREATE TABLE IF NOT EXISTS records (
    key TEXT PRIMARY KEY, revision TEXT NOT NULL, expires INTEGER, bytes BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS tombstones ON records (expires) WHERE expires IS NOT NULL;

CREATE TABLE IF NOT EXISTS archive (
    ledger TEXT, seq INTEGER, name TEXT NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (ledger, seq));
CREATE INDEX IF NOT EXISTS names ON archive (ledger, name);

CREATE TABLE IF NOT EXISTS shelves (
    shelf TEXT, id TEXT, bytes BLOB NOT NULL, PRIMARY KEY (shelf, id));

CREATE TABLE IF NOT EXISTS outbox (
    number INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, notice TEXT NOT NULL);
-- So that one game's follower never reads through another's backlog.
CREATE INDEX IF NOT EXISTS outbox_games ON outbox (substr(key, 1, instr(key, '/') - 1));
CREATE TABLE IF NOT EXISTS claims (number INTEGER PRIMARY KEY, until INTEGER NOT NULL);
