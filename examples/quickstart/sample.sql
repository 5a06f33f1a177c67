-- The rows of sample.db. To change them: rm sample.db && sqlite3 sample.db < sample.sql
CREATE TABLE resources (resource_key TEXT PRIMARY KEY, team TEXT, region TEXT, admin_password TEXT);
INSERT INTO resources VALUES
  ('orders-db', 'payments', 'eu-west', 'sample-password-1'),
  ('search-index', 'discovery', 'us-east', 'sample-password-2'),
  ('image-cache', 'media', 'ap-south', 'sample-password-3');

CREATE TABLE incidents (resource_key TEXT REFERENCES resources, days_ago INTEGER);
INSERT INTO incidents VALUES ('orders-db', 45), ('search-index', 2), ('search-index', 90);

CREATE TABLE subscriptions (userId TEXT, plan TEXT, expiresAt INTEGER, card_last_digits TEXT);
INSERT INTO subscriptions VALUES
  ('3f2b8c1e-5a47-4d09-9b6e-7c1d2e3f4a5b', 'basic', 1704067200000, '4242'),
  ('3f2b8c1e-5a47-4d09-9b6e-7c1d2e3f4a5b', 'pro', 4102444800000, '4242'),
  ('a81c7e52-0d3b-4f6a-8e19-5b2c9d4f7a60', 'basic', 1735689600000, '1881');
