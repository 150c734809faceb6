-- $1, $2 and $3 list the schema, name and log id of each tracked table.
WITH RECURSIVE tracked AS (
  SELECT t.place, t.id, c.oid, c.relfilenode, c.relkind, c.relreplident
  FROM unnest($1::name[], $2::name[], $3::int[]) WITH ORDINALITY t (schema, name, id, place)
  LEFT JOIN pg_namespace n ON n.nspname = t.schema
  LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.name
), partitions (root, oid) AS (
  SELECT inhparent, inhrelid FROM pg_inherits WHERE inhparent IN (SELECT oid FROM tracked)
  UNION ALL
  SELECT p.root, i.inhrelid FROM partitions p JOIN pg_inherits i ON i.inhparent = p.oid
)
SELECT t.oid, f.prosrc, g.own, g.enabled, l.oid, json_build_object(
  'home', format('%s/%s', (SELECT system_identifier FROM pg_control_system()), l.oid),
  'file', t.relfilenode::bigint,
  'triggers', coalesce(g.versions, md5(r.oid || ' ' || b.xmin)),
  'partitions', (
    SELECT md5(string_agg(format('%s/%s', c.oid, CASE WHEN c.relispartition THEN c.relfilenode END), ' ' ORDER BY c.oid))
    FROM pg_class c WHERE c.oid = ANY (p.oids) AND c.relpersistence <> 't'),
  'members', CASE WHEN t.relkind = 'p' THEN (
    SELECT json_object_agg(c.oid, json_build_object(
      'version', format('%s/%s/%s', c.relfilenode, i.xmin, (
        SELECT string_agg(xmin::text, ' ' ORDER BY oid) FROM pg_trigger WHERE tgrelid = c.oid AND tgfoid = f.oid)),
      'logged', CASE
        WHEN c.relfilenode NOT IN (0, c.oid) OR c.relkind = 'f' THEN false
        WHEN EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgfoid = f.oid AND NOT xmin = i.xmin) THEN false
        -- ATTACH rewrites the catalog row of every column but the system's. PARTITION OF writes them all at once.
        WHEN EXISTS (
          SELECT FROM pg_attribute s JOIN pg_attribute a ON a.attrelid = s.attrelid AND a.xmin = s.xmin AND a.cmin = s.cmin
          WHERE s.attrelid = c.oid AND s.attnum = -1 AND a.attnum > 0) THEN true
        -- Asking for its size would wait for a migration's lock.
        WHEN c.relpages > 0 OR c.oid IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock') THEN false
        ELSE pg_relation_size(c.oid) = 0 END) ORDER BY c.oid)
    FROM pg_class c LEFT JOIN pg_inherits i ON i.inhrelid = c.oid
    WHERE c.oid = ANY (t.oid || p.oids)) END,
  'columns', (
    SELECT json_agg(json_build_object('name', a.attname, 'number', a.attnum, 'type', a.atttypid::bigint, 'edited', a.xmin::text,
      'attributes', CASE WHEN a.atttypid >= 16384 THEN (
        SELECT string_agg(m.attnum::text, ' ' ORDER BY m.attnum) FROM pg_type y
        JOIN pg_type c ON c.oid IN (y.oid, y.typelem, y.typbasetype)
        JOIN pg_attribute m ON m.attrelid = c.typrelid AND m.attnum > 0 AND NOT m.attisdropped
        WHERE y.oid = a.atttypid) END,
      'labels', (SELECT json_agg(e.enumlabel ORDER BY e.oid) FROM pg_enum e
                 WHERE e.enumtypid = (SELECT greatest(typelem, typbasetype, CASE typtype WHEN 'e' THEN oid END) FROM pg_type WHERE oid = a.atttypid)))
      ORDER BY a.attnum)
    FROM pg_attribute a WHERE a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped)),
  r.oid IS NOT NULL AND t.relreplident = 'f' AND b.pubinsert AND b.pubupdate AND b.pubdelete AND b.pubtruncate
    AND to_jsonb(r)->>'prqual' IS NULL AND to_jsonb(r)->>'prattrs' IS NULL
FROM tracked t
LEFT JOIN pg_publication b ON b.pubname = '_tidemark_capture'
LEFT JOIN pg_publication_rel r ON r.prpubid = b.oid AND r.prrelid = t.oid
-- OFFSET 0 has each found by its name, where a join would read the whole index.
LEFT JOIN LATERAL (
  SELECT oid FROM pg_class WHERE relnamespace = 'tidemark'::regnamespace AND relname = ('log_' || t.id)::name OFFSET 0) l ON true
LEFT JOIN LATERAL (
  SELECT oid, prosrc FROM pg_proc WHERE pronamespace = 'tidemark'::regnamespace AND proname = ('capture_' || t.id)::name OFFSET 0) f ON true,
LATERAL (SELECT ARRAY(SELECT oid FROM partitions WHERE root = t.oid) OFFSET 0) p (oids),
LATERAL (
  SELECT count(*) FILTER (WHERE tgrelid = t.oid), bool_and(tgenabled = 'A'), md5(string_agg(xmin::text, ' ' ORDER BY oid))
  FROM pg_trigger WHERE tgrelid = ANY (t.oid || p.oids) AND tgfoid = f.oid) g (own, enabled, versions)
ORDER BY t.place
