SELECT dense_rank() OVER (ORDER BY k0, k1), k0, k1, max(CASE WHEN cause = 0 THEN 1 ELSE 0 END), max(CASE WHEN cause = 1 THEN 1 ELSE 0 END), max(CASE WHEN cause = 2 THEN 1 ELSE 0 END)
FROM (
SELECT l.v0 AS k0, l.v1 AS k1, 0 AS cause FROM (SELECT o0 AS v0, o1 AS v1 FROM (SELECT version, seq, logged_at, actor, context, op, m0, CAST(o0 AS int) AS o0, CAST(n0 AS int) AS n0, CAST((CAST(o1 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)) AS o1, CAST((CAST(n1 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)) AS n1, CAST(o2 AS int) AS o2, CAST(n2 AS int) AS n2 FROM (SELECT version, logged_at, actor, context, seq, op, m0, o0, n0, o1, n1, o2, n2 FROM tidemark.log_1 WHERE version > 0 AND version <= 0) l) w WHERE op >= 2 AND (op <> 2 OR m0 IS NULL OR (m0 & 11) <> 0)
  UNION ALL SELECT n0 AS v0, n1 AS v1 FROM (SELECT version, seq, logged_at, actor, context, op, m0, CAST(o0 AS int) AS o0, CAST(n0 AS int) AS n0, CAST((CAST(o1 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)) AS o1, CAST((CAST(n1 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)) AS n1, CAST(o2 AS int) AS o2, CAST(n2 AS int) AS n2 FROM (SELECT version, logged_at, actor, context, seq, op, m0, o0, n0, o1, n1, o2, n2 FROM tidemark.log_1 WHERE version > 0 AND version <= 0) l) w WHERE op <= 2 AND (op <> 2 OR m0 IS NULL OR (m0 & 11) <> 0)) l
UNION ALL
SELECT n0.[id] AS k0, n0.[No.]]] AS k1, 1 AS cause FROM (SELECT o2 AS v0 FROM (SELECT version, seq, logged_at, actor, context, op, m0, CAST(o0 AS int) AS o0, CAST(n0 AS int) AS n0, CAST((CAST(o1 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)) AS o1, CAST((CAST(n1 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)) AS n1, CAST(o2 AS int) AS o2, CAST(n2 AS int) AS n2 FROM (SELECT version, logged_at, actor, context, seq, op, m0, o0, n0, o1, n1, o2, n2 FROM tidemark.log_1 WHERE version > 0 AND version <= 0) l) w WHERE op >= 2 AND (op <> 2 OR m0 IS NULL OR (m0 & 12) <> 0)
  UNION SELECT n2 AS v0 FROM (SELECT version, seq, logged_at, actor, context, op, m0, CAST(o0 AS int) AS o0, CAST(n0 AS int) AS n0, CAST((CAST(o1 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)) AS o1, CAST((CAST(n1 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)) AS n1, CAST(o2 AS int) AS o2, CAST(n2 AS int) AS n2 FROM (SELECT version, logged_at, actor, context, seq, op, m0, o0, n0, o1, n1, o2, n2 FROM tidemark.log_1 WHERE version > 0 AND version <= 0) l) w WHERE op <= 2 AND (op <> 2 OR m0 IS NULL OR (m0 & 12) <> 0)) l
JOIN [dbo].[orders] n0 ON l.v0 = n0.[id]
UNION ALL
SELECT n0.[id] AS k0, n0.[No.]]] AS k1, 2 AS cause FROM (SELECT o2 AS v0 FROM (SELECT version, seq, logged_at, actor, context, op, m0, CAST(o0 AS int) AS o0, CAST(n0 AS int) AS n0, CAST((CAST(o1 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)) AS o1, CAST((CAST(n1 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)) AS n1, CAST(o2 AS int) AS o2, CAST(n2 AS int) AS n2 FROM (SELECT version, logged_at, actor, context, seq, op, m0, o0, n0, o1, n1, o2, n2 FROM tidemark.log_1 WHERE version > 0 AND version <= 0) l) w WHERE op >= 2 AND (op <> 2 OR m0 IS NULL OR (m0 & 37) <> 0)
  UNION SELECT n2 AS v0 FROM (SELECT version, seq, logged_at, actor, context, op, m0, CAST(o0 AS int) AS o0, CAST(n0 AS int) AS n0, CAST((CAST(o1 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)) AS o1, CAST((CAST(n1 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)) AS n1, CAST(o2 AS int) AS o2, CAST(n2 AS int) AS n2 FROM (SELECT version, logged_at, actor, context, seq, op, m0, o0, n0, o1, n1, o2, n2 FROM tidemark.log_1 WHERE version > 0 AND version <= 0) l) w WHERE op <= 2 AND (op <> 2 OR m0 IS NULL OR (m0 & 37) <> 0)) l
JOIN [dbo].[orders] n0 ON l.v0 = n0.[id]
) reached
WHERE (((k0 <= CAST(@p1 AS int) AND (k0 < CAST(@p1 AS int) OR k1 <= CAST((CAST(@p2 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000))))))
GROUP BY k0, k1, (CAST(k1 AS nvarchar(max)) COLLATE Latin1_General_BIN2 + N'.')
ORDER BY k0, k1
GO
SELECT n0.[id], n0.[No.]]] FROM [dbo].[orders] n0 WHERE (n0.[id] >= CAST(@p1 AS int) AND (n0.[id] > CAST(@p1 AS int) OR n0.[No.]]] > CAST((CAST(@p2 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)))) ORDER BY n0.[id], n0.[No.]]] OFFSET 99 ROWS FETCH NEXT 1 ROWS ONLY
GO
SELECT n0.[id], n0.[No.]]], n0.[amount], n1.[amount]
FROM (SELECT [No.]]], [amount], [id] FROM [dbo].[orders] WHERE (amount > 0
)) n0
LEFT JOIN [dbo].[lines] n1 ON n1.[up] = n0.[id]
WHERE (n0.[id] >= CAST(@p1 AS int) AND (n0.[id] > CAST(@p1 AS int) OR n0.[No.]]] > CAST((CAST(@p2 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)))) AND (n0.[id] <= CAST(@p3 AS int) AND (n0.[id] < CAST(@p3 AS int) OR n0.[No.]]] <= CAST((CAST(@p4 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000))))
ORDER BY n0.[id], n0.[No.]]]
GO
SELECT n0.[id], n0.[No.]]], n2.[id], n2.[at]
FROM (SELECT [No.]]], [amount], [id] FROM [dbo].[orders] WHERE (amount > 0
)) n0
JOIN [dbo].[lines] n2 ON n2.[up] = n0.[id]
WHERE EXISTS (SELECT 1 FROM (VALUES (CAST(@p1 AS int), CAST((CAST(@p2 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000))), (CAST(@p3 AS int), CAST((CAST(@p4 AS nvarchar(max)) COLLATE Latin1_General_CI_AS) AS varchar(8000)))) _tidemark_keys (_tidemark_k0, _tidemark_k1) WHERE n0.[id] = _tidemark_k0 AND n0.[No.]]] = _tidemark_k1)
ORDER BY n0.[id], n0.[No.]]], n2.[id]
GO
SELECT n0.[id], n0.[No.]]], 1
FROM (SELECT [No.]]], [amount], [id] FROM [dbo].[orders] WHERE (amount > 0
)) n0
WHERE 1 = 1 AND (SELECT count(*) FROM [dbo].[lines] n1 WHERE n1.[up] = n0.[id]) > 1
GO
