SELECT SCHEMA_ID(@p1)
GO
EXEC (N'CREATE SCHEMA [tidemark_history]')
GO
CREATE TABLE [tidemark_history].[_tidemark_history_tables] (id bigint, format int, turn bigint, state nvarchar(max), PRIMARY KEY (id))
GO
CREATE TABLE [tidemark_history].[_tidemark_history] (book bigint, entry bigint, version bigint, logged_at bigint, actor nvarchar(max), context nvarchar(max), op nvarchar(16), layout int, content varbinary(max), record varbinary(16), previous varbinary(16), PRIMARY KEY (book, entry))
GO
CREATE INDEX _tidemark_history_record ON [tidemark_history].[_tidemark_history] (record)
GO
CREATE INDEX _tidemark_history_previous ON [tidemark_history].[_tidemark_history] (previous)
GO
CREATE INDEX _tidemark_history_time ON [tidemark_history].[_tidemark_history] (book, logged_at)
GO
INSERT INTO [tidemark_history].[_tidemark_history_tables] (id, format, turn, state) VALUES (5466380673502724761, 1, 0, N'{"table":{"schema":"dbo","name":"orders"},"entries":0,"layouts":null,"source":"","through":0}')
GO
SELECT max(format) FROM [tidemark_history].[_tidemark_history_tables]
GO
SELECT turn, state FROM [tidemark_history].[_tidemark_history_tables] ORDER BY id
GO
UPDATE [tidemark_history].[_tidemark_history_tables] SET turn = turn + 1, state = @p1 WHERE id = @p2 AND turn = @p3
GO
SELECT entry FROM [tidemark_history].[_tidemark_history] WHERE book = @p1 AND logged_at < @p2 ORDER BY logged_at OFFSET 0 ROWS FETCH NEXT 500 ROWS ONLY
GO
SELECT entry, logged_at, op, record, previous FROM [tidemark_history].[_tidemark_history] WHERE record = @p1
UNION SELECT entry, logged_at, op, record, previous FROM [tidemark_history].[_tidemark_history] WHERE previous = @p2
ORDER BY entry
GO
SELECT version, logged_at, actor, context, op, layout, content, entry FROM [tidemark_history].[_tidemark_history] WHERE book = @p1 AND logged_at >= @p2 AND (logged_at <= @p3 OR op = 'gap') AND (actor = @p4 OR op = 'gap') ORDER BY entry
GO
DROP TABLE IF EXISTS [tidemark_history].[_tidemark_history]
GO
DROP TABLE [tidemark_history].[_tidemark_history_tables]
GO
DROP SCHEMA tidemark_history
GO
