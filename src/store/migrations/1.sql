-- Long texts come last in each table: SQLite reads a row only as far as the last column asked for.
CREATE TABLE runs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  stamp INTEGER NOT NULL DEFAULT 0,  -- Random, and new with every save.
  name TEXT NOT NULL DEFAULT '',
  cell TEXT NOT NULL DEFAULT '',
  problem TEXT NOT NULL DEFAULT '',
  problem_path TEXT NOT NULL DEFAULT '',
  level INTEGER,
  variant TEXT,
  model TEXT NOT NULL DEFAULT '',
  scripted INTEGER NOT NULL DEFAULT 0,
  backend TEXT NOT NULL DEFAULT '',
  precision TEXT NOT NULL DEFAULT '',
  max_turns INTEGER NOT NULL DEFAULT 0,
  started TEXT NOT NULL DEFAULT '',
  seconds REAL,
  truncated INTEGER NOT NULL DEFAULT 0,
  finished INTEGER NOT NULL DEFAULT 0,
  ending TEXT NOT NULL DEFAULT '',
  error TEXT NOT NULL DEFAULT '',
  outcome TEXT NOT NULL DEFAULT 'no_kernel',
  auto_submitted INTEGER NOT NULL DEFAULT 0,
  evaluation TEXT,  -- JSON
  kernel_code TEXT NOT NULL DEFAULT '',
  settings TEXT,     -- JSON
  profile TEXT,      -- JSON
  stock_check TEXT,  -- JSON
  problem_source TEXT NOT NULL DEFAULT '',
  system_prompt TEXT NOT NULL DEFAULT '',
  first_prompt TEXT NOT NULL DEFAULT ''
);
CREATE UNIQUE INDEX runs_by_cell ON runs (name, cell) WHERE cell != '';
CREATE INDEX run_stamps ON runs (id, stamp);

CREATE TABLE turns (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  position INTEGER NOT NULL,
  input_tokens INTEGER,
  output_tokens INTEGER,
  cached_tokens INTEGER,
  reasoning_tokens INTEGER,
  cost_usd REAL,
  model_seconds REAL,
  tool_seconds REAL,
  seconds REAL,
  reasoning TEXT NOT NULL DEFAULT '',
  text TEXT NOT NULL DEFAULT '',
  feedback TEXT NOT NULL DEFAULT '',
  native TEXT,  -- JSON
  PRIMARY KEY (run, position)
);
-- Lets a listing add up a run's turns without reading them.
CREATE INDEX turn_totals ON turns (run, input_tokens, output_tokens, cached_tokens, reasoning_tokens, cost_usd);

CREATE TABLE calls (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  position INTEGER NOT NULL,  -- Within the run.
  turn INTEGER NOT NULL,
  id TEXT NOT NULL DEFAULT '',
  name TEXT NOT NULL DEFAULT '',
  finished INTEGER NOT NULL DEFAULT 0,
  ok INTEGER NOT NULL DEFAULT 0,
  kernel_id TEXT NOT NULL DEFAULT '',
  seconds REAL,
  arguments TEXT NOT NULL DEFAULT '',
  text TEXT NOT NULL DEFAULT '',
  result TEXT,  -- JSON
  PRIMARY KEY (run, position)
);

CREATE TABLE kernels (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  position INTEGER NOT NULL,
  id TEXT NOT NULL DEFAULT '',
  turn INTEGER NOT NULL DEFAULT 0,
  evaluation TEXT,  -- JSON
  code TEXT NOT NULL DEFAULT '',
  PRIMARY KEY (run, position)
);
