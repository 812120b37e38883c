-- A history of schema version 1, with a synthetic campaign and a corrected result.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE campaigns (
    id INTEGER PRIMARY KEY,
    date TEXT NOT NULL,
    rules_checksum TEXT NOT NULL,
    is_replaced INTEGER NOT NULL DEFAULT 0, -- it is kept, because its list may still come back filled in
    created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
) STRICT;
INSERT INTO "campaigns" VALUES(1,'2023-01-01','f8dd12cc5270',0,'2027-01-07 18:38:42');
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
INSERT INTO "results" VALUES(1,1,'2023-01-04','fault',NULL,NULL,NULL,'1','1','/workspace/list.csv','2027-01-07 18:38:42');
INSERT INTO "results" VALUES(2,1,'2023-01-04','fraud','bypass',1300.0,NULL,'1','1','/workspace/list.csv','2027-01-07 18:38:43');
CREATE TABLE rule_files (
    rules_checksum TEXT NOT NULL,
    path TEXT NOT NULL,
    text_id INTEGER NOT NULL REFERENCES rule_texts,
    PRIMARY KEY (rules_checksum, path)
) STRICT, WITHOUT ROWID;
INSERT INTO "rule_files" VALUES('f8dd12cc5270','kb/own.rules',1);
CREATE TABLE rule_texts (
    id INTEGER PRIMARY KEY,
    sha256 TEXT NOT NULL UNIQUE,
    text TEXT NOT NULL
) STRICT;
INSERT INTO "rule_texts" VALUES(1,'18a2746787620be7a1f6a1a4ec73c9a217cd902d9c3ffc8a9e469ae8c69f7411','let recent_use = mean(daily_kwh, last 6 months)
let former_use = mean(daily_kwh, last 12 months before last 6 months)
let fall = 1 - recent_use / former_use

rule lasting_drop "Consumption fell and stayed down"
  when fall >= 40% and former_use > 2 and not drop_explained
  then add 25 points and conclude possible_tampering
  because "Daily use fell {fall:%}, from {former_use} to {recent_use} kWh."
  inspect "The seals, and a bypass ahead of the meter."
  example fires with fall = 55%, former_use = 12

rule premises_empty
  when any(notes where vacant, last 12 months)
  then conclude drop_explained

rule overloaded
  when max_kw > contracted_kw
  then add 5 points

rule worth_a_visit
  when score >= 20
  then suspect

rule ordinary
  when score < 20 and valid_readings >= 3
  then clear

terms vacant: "boarded up", "vacío"
');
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
INSERT INTO "runs" VALUES(1,'2023-01-01','','f8dd12cc5270',4,0,'2027-01-07 18:38:42');
CREATE TABLE suspects (
    run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    customer_id TEXT NOT NULL,
    score REAL NOT NULL,
    rules TEXT NOT NULL, -- the few that added the most points
    PRIMARY KEY (run_id, customer_id)
) STRICT, WITHOUT ROWID;
INSERT INTO "suspects" VALUES(1,'007',25.0,'lasting_drop');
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
INSERT INTO "visits" VALUES(1,'007','suspect',1,'2023-01-01','1','1',NULL,25.0,1288.0,'lasting_drop');
INSERT INTO "visits" VALUES(2,'steady','random',1,'2023-01-01','1','2',NULL,0.0,NULL,'');
CREATE INDEX visits_by_customer ON visits (upper(ltrim(customer_id, '0')));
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
COMMIT;
