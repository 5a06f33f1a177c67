-- shop.db is made from this file: sqlite3 shop.db < shop.sql
CREATE TABLE orders (
  id INTEGER PRIMARY KEY,
  customer TEXT NOT NULL,
  item TEXT NOT NULL,
  status TEXT NOT NULL,
  card_number TEXT NOT NULL
);
INSERT INTO orders VALUES
  (1, 'c-1', 'kettle', 'shipped', '4242424242424242'),
  (2, 'c-1', 'teapot', 'open', '4242424242424242'),
  (3, 'c-2', 'toaster', 'open', '5555555555554444');
