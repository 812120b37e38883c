-- Dates are ISO 8601 texts. `rules` is a list of rule names, separated by spaces.

CREATE TABLE rule_texts (
    id INTEGER PRIMARY KEY,
    sha256 TEXT NOT NULL UNIQUE,
    text TEXT NOT NULL
) STRICT;

CREATE TABLE rule_files (
    rules_checksum TEXT NOT NULL,
    path TEXT NOT NULL,
    text_id INTEGER NOT NULL REFERENCES rule_texts,
    PRIMARY KEY (rules_checksum, path)
) STRICT, WITHOUT ROWID;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    as_of_date TEXT NOT NULL,
    sample_filter TEXT NOT NULL, -- the --where condition, or empty
    rules_checksum TEXT NOT NULL,
    customer_count INTEGER NOT NULL,
    last_result_id INTEGER NOT NULL, -- results with a higher id were recorded after the run began
    created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    UNIQUE (as_of_date, sample_filter)
) STRICT;

CREATE TABLE suspects (
    run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    customer_id TEXT NOT NULL,
    score REAL NOT NULL,
    rules TEXT NOT NULL, -- the few that added the most points
    PRIMARY KEY (run_id, customer_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE campaigns (
    id INTEGER PRIMARY KEY,
    date TEXT NOT NULL,
    rules_checksum TEXT NOT NULL,
    is_replaced INTEGER NOT NULL DEFAULT 0, -- it is kept, because its list may still come back filled in
    created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
) STRICT;

CREATE TABLE visits (
    id INTEGER PRIMARY KEY,
    customer_id TEXT NOT NULL,
    chosen_as TEXT NOT NULL CHECK (chosen_as IN ('suspect', 'random', 'desk', 'unplanned')),
    campaign_id INTEGER REFERENCES campaigns,
    planned_date TEXT,
    crew TEXT,
    stop TEXT,
    zone TEXT,
    score REAL,
    estimated_kwh REAL,
    rules TEXT -- all that added points
) STRICT;

-- A spreadsheet may drop the leading zeros of an id, or change its case.
CREATE INDEX visits_by_customer ON visits (upper(ltrim(customer_id, '0')));

-- Rows are only appended. A correction is a later row for the same visit.
CREATE TABLE results (
    id INTEGER PRIMARY KEY,
    visit_id INTEGER NOT NULL REFERENCES visits,
    date TEXT NOT NULL,
    result TEXT NOT NULL CHECK (result IN ('ntl', 'fraud', 'fault', 'clean', 'no_access', 'cancelled')),
    note TEXT,
    recovered_kwh REAL,
    reading_found REAL,
    crew TEXT,
    stop TEXT,
    source_path TEXT NOT NULL,
    recorded_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
) STRICT;

CREATE INDEX results_by_visit ON results (visit_id);

CREATE VIEW current_visits AS
SELECT
    visits.id AS visit_id, results.id AS result_id, campaign_id, customer_id,
    coalesce(results.date, planned_date) AS date, coalesce(result, 'pending') AS result,
    note, recovered_kwh, reading_found, campaigns.date AS campaign_date, planned_date,
    coalesce(results.crew, visits.crew) AS crew, coalesce(results.stop, visits.stop) AS stop,
    zone, chosen_as, score, estimated_kwh, rules, recorded_at
FROM visits
LEFT JOIN campaigns ON campaigns.id = campaign_id
LEFT JOIN results ON results.id = (SELECT max(id) FROM results WHERE visit_id = visits.id)
WHERE CASE WHEN result IS NULL THEN NOT is_replaced ELSE result != 'cancelled' END;
