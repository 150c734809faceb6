-- $1 and $2 list the schemas and names wanted, or are NULL for all. OFFSET 0 keeps
-- a lookup on its index, so that a few tables cost the same in any database.
WITH RECURSIVE named AS (
  SELECT oid, relnamespace, relname, relkind, relpersistence, relispartition FROM pg_class WHERE $1::name[] IS NULL
  UNION
  SELECT c.* FROM unnest($1::name[], $2::name[]) t (schema, name) JOIN pg_namespace n ON n.nspname = t.schema, LATERAL (
    SELECT oid, relnamespace, relname, relkind, relpersistence, relispartition FROM pg_class
    WHERE relname = t.name AND relnamespace = n.oid OFFSET 0) c
), wanted AS (
  SELECT c.*, n.nspname
  FROM named c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
    AND n.nspname NOT IN ('information_schema', 'tidemark') AND n.nspname !~ '^pg_'
    -- pg_repack's working tables come and go.
    AND NOT (n.nspname = 'repack' AND EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_repack'))
), descendants (root, oid) AS (
  SELECT inhparent, inhrelid FROM pg_inherits WHERE inhparent IN (SELECT oid FROM wanted)
  UNION
  SELECT d.root, i.inhrelid FROM descendants d JOIN pg_inherits i ON i.inhparent = d.oid
), families AS (
  SELECT d.root,
    json_agg(json_build_object('schema', n.nspname, 'name', c.relname) ORDER BY c.oid) FILTER (WHERE NOT c.relispartition) AS heirs,
    bool_or(c.relispartition AND c.relkind = 'f') AS has_foreign,
    bool_or(c.relispartition AND c.relpersistence = 'u') AS has_unlogged
  FROM descendants d JOIN pg_class c ON c.oid = d.oid JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relpersistence <> 't'
  GROUP BY d.root
)
SELECT json_build_object(
  'Name', json_build_object('schema', w.nspname, 'name', w.relname),
  'Partition', w.relispartition,
  'Heirs', family.heirs,
  'Only', family.heirs IS NOT NULL,
  'View', CASE WHEN w.relkind IN ('v', 'm') THEN pg_get_viewdef(w.oid) END,
  'Untrackable', CASE
    WHEN w.relkind IN ('v', 'm') THEN 'it is a view'
    WHEN w.relkind = 'f' THEN 'it is a foreign table'
    WHEN w.relpersistence = 'u' THEN 'it is unlogged, so a crash empties it unseen'
    WHEN family.has_foreign THEN 'one of its partitions is a foreign table'
    WHEN family.has_unlogged THEN 'one of its partitions is unlogged, so a crash empties it unseen'
    WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = w.oid AND attgenerated = 'v' AND NOT attisdropped)
      THEN 'it has a virtual generated column, which triggers cannot read'
  END,
  'Columns', (
    SELECT json_agg(json_build_object(
      'Name', a.attname,
      'Type', json_build_object('Native', CASE
        WHEN t.typnamespace = 'pg_catalog'::regnamespace THEN format_type(t.oid, t.modifier)
        WHEN t.typcategory = 'A' THEN format('%s.%I[]', t.typnamespace::regnamespace, (SELECT typname FROM pg_type WHERE oid = t.typelem))
        ELSE format('%s.%I', t.typnamespace::regnamespace, t.typname) END),
      'Declared', CASE WHEN t.oid <> a.atttypid THEN (
        SELECT format('%s.%I', typnamespace::regnamespace, typname) FROM pg_type WHERE oid = a.atttypid) END,
      'Collation', (SELECT format('%s.%I', collnamespace::regnamespace, collname) FROM pg_collation
                    WHERE oid = a.attcollation AND collname <> 'default'),
      'OperatorSchema', CASE WHEN t.typnamespace <> 'pg_catalog'::regnamespace THEN (
        SELECT oprnamespace::regnamespace::text FROM pg_operator
        WHERE oprname = '=' AND oprleft = t.oid AND oprright = t.oid AND oprnamespace = t.typnamespace) END,
      'ComparedAs', CASE WHEN t.oid <> a.atttypid AND t.typtype = 'e' THEN format('%s.%I', t.typnamespace::regnamespace, t.typname) END,
      'Default', CASE WHEN a.attidentity <> '' THEN 'identity'
        ELSE (SELECT pg_get_expr(adbin, 0) FROM pg_attrdef WHERE adrelid = w.oid AND adnum = a.attnum AND a.attgenerated = '') END,
      'Spatial', CASE WHEN t.typname IN ('geometry', 'geography', '_geometry', '_geography') AND t.typmodin <> 0
        THEN regexp_replace(format_type(t.oid, t.modifier), '^.*[.]', '') END,
      'NotNull', a.attnotnull,
      'Generated', a.attgenerated <> '',
      'Fixed', a.attidentity = 'a') ORDER BY a.attnum)
    FROM pg_attribute a, LATERAL (
      -- A domain may be over another.
      WITH RECURSIVE bases AS (
        SELECT oid, typnamespace, typname, typtype, typcategory, typelem, typmodin, typbasetype, typtypmod, a.atttypmod AS modifier
        FROM pg_type WHERE oid = a.atttypid
        UNION ALL
        SELECT t.*, d.typtypmod FROM bases d, LATERAL (
          SELECT oid, typnamespace, typname, typtype, typcategory, typelem, typmodin, typbasetype, typtypmod
          FROM pg_type WHERE oid = d.typbasetype OFFSET 0) t
        WHERE d.typtype = 'd')
      SELECT * FROM bases WHERE typtype <> 'd') t
    WHERE a.attrelid = w.oid AND a.attnum > 0 AND NOT a.attisdropped),
  'Indexes', (
    SELECT json_agg(json_build_object(
      'Name', c.relname, 'Primary', i.indisprimary, 'Unique', i.indisunique,
      'Partial', i.indpred IS NOT NULL, 'Deferrable', NOT i.indimmediate,
      'Columns', ARRAY(
        SELECT coalesce(a.attname, '') FROM unnest(i.indkey[:i.indnkeyatts - 1]) WITH ORDINALITY k (number, place)
        LEFT JOIN pg_attribute a ON a.attrelid = w.oid AND a.attnum = k.number ORDER BY k.place)) ORDER BY c.relname)
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid WHERE i.indrelid = w.oid AND i.indisvalid),
  'ForeignKeys', (
    SELECT json_agg(json_build_object(
      'Name', f.conname, 'Cascades', f.confdeltype NOT IN ('a', 'r'),
      'Parent', json_build_object('schema', n.nspname, 'name', p.relname),
      'Columns', ARRAY(
        SELECT a.attname FROM unnest(f.conkey) WITH ORDINALITY k (number, place)
        JOIN pg_attribute a ON a.attrelid = f.conrelid AND a.attnum = k.number ORDER BY k.place),
      'ParentColumns', ARRAY(
        SELECT a.attname FROM unnest(f.confkey) WITH ORDINALITY k (number, place)
        JOIN pg_attribute a ON a.attrelid = f.confrelid AND a.attnum = k.number ORDER BY k.place)) ORDER BY f.conname)
    FROM pg_constraint f JOIN pg_class p ON p.oid = f.confrelid JOIN pg_namespace n ON n.oid = p.relnamespace
    WHERE f.conrelid = w.oid AND f.contype = 'f' AND f.conparentid = 0))
FROM wanted w LEFT JOIN families family ON family.root = w.oid
ORDER BY w.nspname, w.relname
