-- What plans call to move a table between triggers and the write-ahead log.

DO $$
BEGIN
  IF to_regclass('tidemark.slot') IS NOT NULL THEN
    RETURN;
  END IF;
  -- This has a row while logs are filled from a slot. They hold every commit before
  -- its position, and seq numbers their rows.
  CREATE TABLE tidemark.slot (
    single   boolean PRIMARY KEY DEFAULT true,
    position pg_lsn NOT NULL,
    seq      bigint NOT NULL
  );
  -- The logs that the slot may have changes for. The identity is what the table had
  -- before, and NULL once it is back on triggers.
  CREATE TABLE tidemark.published (
    log      integer PRIMARY KEY,
    tracked  regclass NOT NULL,
    identity text
  );
  GRANT SELECT ON tidemark.slot, tidemark.published TO PUBLIC;
END
$$;

-- Only FULL keeps updates working whatever becomes of the table's key.
CREATE FUNCTION tidemark.publish(id integer, target regclass) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO tidemark.slot (position, seq)
  SELECT confirmed_flush_lsn, 0 FROM {slots} WHERE slot_name = {slot} AND confirmed_flush_lsn IS NOT NULL
  ON CONFLICT DO NOTHING;
  UPDATE tidemark.slot SET seq = greatest(seq, nextval('tidemark.seq'));
  IF NOT FOUND THEN
    RAISE serialization_failure USING MESSAGE = 'the replication slot was dropped meanwhile';
  END IF;
  DELETE FROM tidemark.published WHERE log = id;
  INSERT INTO tidemark.published
  SELECT id, target, coalesce((SELECT min(identity) FROM tidemark.published WHERE tracked = target), CASE relreplident
    WHEN 'f' THEN 'FULL'
    WHEN 'd' THEN 'DEFAULT'
    ELSE coalesce((
      SELECT 'USING INDEX ' || quote_ident(i.relname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid
      WHERE indrelid = target AND indisreplident), 'NOTHING') END)
  FROM pg_class WHERE oid = target;
  EXECUTE format('ALTER TABLE ONLY %s REPLICA IDENTITY FULL', target);
  IF NOT EXISTS (SELECT FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = '{publication}' AND prrelid = target) THEN
    EXECUTE format('ALTER PUBLICATION {publication} ADD TABLE ONLY %s', target);
  END IF;
END
$$;

CREATE FUNCTION tidemark.unpublish(id integer) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  was tidemark.published := (SELECT p FROM tidemark.published p WHERE log = id);
BEGIN
  UPDATE tidemark.published SET identity = NULL WHERE log = id;
  -- Triggers number their rows after those that are still in the slot.
  PERFORM setval('tidemark.seq', greatest(nextval('tidemark.seq'), seq + 1000000000)) FROM tidemark.slot;
  IF NOT EXISTS (SELECT FROM pg_class WHERE oid = was.tracked)
    OR EXISTS (SELECT FROM tidemark.published WHERE tracked = was.tracked AND identity IS NOT NULL) THEN
    RETURN;
  END IF;
  IF EXISTS (SELECT FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = '{publication}' AND prrelid = was.tracked) THEN
    EXECUTE format('ALTER PUBLICATION {publication} DROP TABLE ONLY %s', was.tracked);
  END IF;
  -- Another publication may have come to rely on FULL.
  IF EXISTS (
    SELECT FROM pg_class c WHERE oid = was.tracked AND relreplident = 'f' AND (
      was.identity LIKE 'USING INDEX %'
      OR was.identity = 'DEFAULT' AND EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate)
      OR NOT EXISTS (SELECT FROM pg_publication_tables WHERE tablename = c.relname AND quote_ident(schemaname) = relnamespace::regnamespace::text))
  ) THEN
    BEGIN
      EXECUTE format('ALTER TABLE ONLY %s REPLICA IDENTITY %s', was.tracked, was.identity);
    EXCEPTION WHEN undefined_object OR wrong_object_type THEN
      RAISE WARNING 'table % keeps REPLICA IDENTITY FULL, as its index is gone', was.tracked;
    END;
  END IF;
END
$$;

-- Called before and after a switch, this carries the last cut's record of the triggers
-- over to the publication, or back. If they were tampered with since, the next cut still sees that.
CREATE FUNCTION tidemark.hand_over(log integer, done boolean) RETURNS void
LANGUAGE sql AS $$
UPDATE tidemark.tables t SET state = (
  SELECT CASE WHEN done THEN replace(state, md5('switching'), now) ELSE replace(state, now, md5('switching')) END
  FROM tidemark.health(ARRAY[definition::json#>>'{table,schema}']::name[], ARRAY[definition::json#>>'{table,name}']::name[], ARRAY[id]) h,
    coalesce(h.signature->>'triggers', md5('none')) now)
WHERE id = hand_over.log
$$;
