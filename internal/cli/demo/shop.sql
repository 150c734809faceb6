CREATE TABLE customers (
  id      INTEGER PRIMARY KEY,
  name    TEXT NOT NULL,
  country TEXT NOT NULL,
  phone   TEXT
);

CREATE TABLE products (
  id   INTEGER PRIMARY KEY,
  name TEXT NOT NULL
);

CREATE TABLE orders (
  id          INTEGER PRIMARY KEY,
  customer_id INTEGER NOT NULL REFERENCES customers,
  placed      DATE NOT NULL,
  status      TEXT NOT NULL
);

CREATE INDEX orders_customer ON orders (customer_id);

CREATE TABLE order_lines (
  order_id    INTEGER NOT NULL REFERENCES orders,
  line        INTEGER NOT NULL,
  product_id  INTEGER NOT NULL REFERENCES products,
  quantity    INTEGER NOT NULL,
  price_cents INTEGER NOT NULL,
  PRIMARY KEY (order_id, line)
);

CREATE INDEX order_lines_product ON order_lines (product_id);

INSERT INTO customers VALUES
  (1, 'Harbour Chandlery', 'IE', NULL), (2, 'North Quay Marina', 'NO', NULL), (3, 'Estuary Boatyard', 'NL', NULL),
  (4, 'Lagoon Charters', 'IT', NULL), (5, 'Headland Sailing School', 'NZ', NULL), (6, 'Sandbar Ferries', 'DK', NULL);

INSERT INTO products VALUES (1, 'Anchor, 8 kg'), (2, 'Mooring line, 12 m'), (3, 'Fender'), (4, 'Tide table'), (5, 'Bilge pump');

WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 17)
INSERT INTO orders SELECT 1001 + i, 1 + i % 6, date('2025-03-03', '+' || (i * 2) || ' days'), 'open' FROM n;

INSERT INTO order_lines
SELECT o.id, p.id, p.id, 1 + (o.id + p.id) % 4, 450 * (7 - p.id) FROM orders o JOIN products p ON p.id <= 1 + o.id % 4
