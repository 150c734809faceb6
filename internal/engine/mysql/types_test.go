package mysql_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/project"
)

// typeCase is two values of one type, as SQL, and as they read in every target.
type typeCase struct {
	declared, first, second string
	// read is the two values with a | between them. It is empty where that is how they are written.
	read   string
	notKey bool
}

var mysqlTypes = []typeCase{
	{declared: "tinyint(1)", first: "7", second: "-128"},
	{declared: "tinyint unsigned", first: "255", second: "0"},
	{declared: "smallint unsigned", first: "65535", second: "0"},
	{declared: "mediumint", first: "-8388608", second: "8388607"},
	{declared: "int(5) unsigned zerofill", first: "4294967295", second: "1"},
	{declared: "bigint", first: "-9223372036854775808", second: "9223372036854775807"},
	{declared: "bigint unsigned", first: "18446744073709551615", second: "18446744073709551614"},
	{declared: "decimal(65,30)", first: "-99999999999999999999999999999999999.000000000000000000000000000002", second: "-99999999999999999999999999999999999.000000000000000000000000000001"},
	{declared: "float", first: "0.1", second: "16777215"},
	{declared: "double", first: "0.30000000000000004", second: "5e-324"},
	{declared: "bit(1)", first: "1", second: "0"},
	{declared: "bit(64)", first: "18446744073709551615", second: "49"},
	{declared: "year", first: "1901", second: "2155"},
	{declared: "date", first: "'2024-02-29'", second: "'1000-01-01'"},
	{declared: "time(6)", first: "'01:02:03.000004'", second: "'23:59:59'"},
	{declared: "datetime(3)", first: "'2024-05-01 12:00:00.07'", second: "'9999-12-31 23:59:59'"},
	{declared: "timestamp(6)", first: "'2024-05-01 12:00:00.000007'", second: "'1970-01-02 00:00:00'", read: "2024-05-01 12:00:00.000007+00:00|1970-01-02 00:00:00+00:00"},
	{declared: "char(4)", first: "'ab'", second: "'AB'"},
	{declared: "varchar(4) CHARACTER SET utf8mb4", first: "'é😀'", second: "'é😀 '"},
	{declared: "varchar(4) CHARACTER SET latin1", first: "'é€'", second: "''"},
	{declared: "varchar(4) CHARACTER SET utf16", first: `'a\"'`, second: "'😀'"},
	{declared: "text", first: "'a'", second: "'A'", notKey: true},
	{declared: "enum('z','int(11)','a')", first: "'z'", second: "'int(11)'"},
	{declared: "set('z','a')", first: "'z,a'", second: "''"},
	{declared: "binary(2)", first: "0x00ff", second: "0x2000"},
	{declared: "varbinary(3)", first: "0xc328", second: "0xc32800"},
	{declared: "longblob", first: "0x00ff", second: "0x5c", notKey: true},
	{declared: "json", first: `'{"a": 1}'`, second: "'[]'", notKey: true},
	{declared: "point", first: "point(0, 0)", second: "point(0, 2)", notKey: true,
		read: "0x00000000010100000000000000000000000000000000000000|0x00000000010100000000000000000000000000000000000040"},
}

var mariadbTypes = []typeCase{
	{declared: "uuid", first: "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", second: "'00000000-0000-0000-0000-000000000000'"},
	{declared: "inet6", first: "'2001:db8::1'", second: "'::1'"},
}

func isMariaDB(db *enginetest.DB) bool {
	return strings.Contains(db.Rows("SELECT version()")[0], "MariaDB")
}

func TestTypesOut(t *testing.T) {
	t.Parallel()
	for _, target := range []enginetest.Engine{enginetest.MariaDB, enginetest.SQLite, enginetest.Postgres} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			f, cases := enginetest.NewFixture(t, enginetest.MariaDB, target), mysqlTypes
			if isMariaDB(f.Source) {
				cases = append(mariadbTypes, cases...)
			}
			travel(f, cases)
		})
	}
}

func TestTypesIn(t *testing.T) {
	t.Parallel()
	travel(enginetest.NewFixture(t, enginetest.Postgres, enginetest.MariaDB), []typeCase{
		{declared: "boolean", first: "true", second: "false", read: "1|0"},
		{declared: "smallint", first: "-32768", second: "32767"},
		{declared: "bigint", first: "-9223372036854775808", second: "9223372036854775807"},
		{declared: "numeric", first: "0.000000000000000000000000000731", second: "98765432109876543210987654321098765.000000000000000000000000000001"},
		{declared: "numeric(10,2)", first: "1.10", second: "-99999999.99"},
		{declared: "real", first: "0.1", second: "3.4028235e+38"},
		{declared: "double precision", first: "0.30000000000000004", second: "5e-324"},
		{declared: "text", first: `'ab\'`, second: `'ab\ '`},
		{declared: "char(2)", first: "'a '", second: "'é😀'"},
		{declared: "bytea", first: `'\x00ff'`, second: "''", read: "0x00ff|0x"},
		{declared: "date", first: "'0001-01-01'", second: "'9999-12-31'"},
		{declared: "time", first: "'00:00:00'", second: "'01:02:03.000004'"},
		{declared: "timestamp(3)", first: "'2024-05-01 12:00:00.007'", second: "'1900-01-01 00:00:00'"},
		{declared: "timestamptz", first: "'2024-05-01 12:00:00.000007+05:45'", second: "'2999-01-01Z'", read: "2024-05-01 06:15:00.000007|2999-01-01 00:00:00"},
		{declared: "uuid", first: "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", second: "'00000000-0000-0000-0000-000000000000'"},
		{declared: "json", first: `'{"a":  1.10}'`, second: "'null'", notKey: true},
		{declared: "int[]", first: "'{1,NULL}'", second: "'{}'"},
	})
	travel(enginetest.NewFixture(t, enginetest.SQLite, enginetest.MariaDB), []typeCase{
		{declared: "INTEGER", first: "-9223372036854775808", second: "9223372036854775807"},
		{declared: "REAL", first: "0.30000000000000004", second: "1e+300"},
		{declared: "TEXT", first: "'p' || char(0) || 'q'", second: "''", read: "p\x00q|"},
		{declared: "BLOB", first: "x'00ff'", second: "x''", read: "0x00ff|0x"},
		{declared: "DECIMAL(4,1)", first: "1.5", second: "2", read: "1.500000000000000000000000000000|2.000000000000000000000000000000"},
		{declared: "BOOLEAN", first: "1", second: "0"},
		{declared: "DATE", first: "'2024-02-29'", second: "'0001-01-01'"},
		{declared: "DATETIME", first: "'2024-05-01 12:00:00.000007'", second: "'2024-05-01 12:00:00'"},
	})
}

// travel sends each type as a value and as a key: by a load, by changes, and by a delete.
func travel(f *enginetest.Fixture, cases []typeCase) {
	for i, c := range cases {
		key := "k"
		if c.notKey {
			key = "n"
		}
		f.Source.Exec(fmt.Sprintf("CREATE TABLE t%d (n int, k %s, v %[2]s, PRIMARY KEY (%s))", i, c.declared, key),
			fmt.Sprintf("INSERT INTO t%d VALUES (1, %s, %[2]s)", i, c.first))
	}
	f.Start(`tables: {"*": {columns: true}}`)
	// The target holds the first value as a and the second as b.
	for _, step := range []struct{ statement, holds string }{{"", "a|a"}, {"UPDATE t%d SET v = %s", "a|b"}, {"UPDATE t%d SET k = %s", "b|b"}, {"DELETE FROM t%[1]d", ""}} {
		if step.statement != "" {
			for i, c := range cases {
				f.Source.Exec(fmt.Sprintf(step.statement, i, c.second))
			}
			f.Sync()
		}
		for i, c := range cases {
			a, b, _ := strings.Cut(cmp.Or(c.read, strings.Trim(c.first, "'")+"|"+strings.Trim(c.second, "'")), "|")
			var want []string
			if step.holds != "" {
				want = []string{strings.NewReplacer("a", a, "b", b).Replace(step.holds)}
			}
			f.Target.Holds(fmt.Sprintf("SELECT k, v FROM t%d /* %s */", i, c.declared), want...)
		}
		if step.holds == "b|b" {
			f.Verified()
		}
	}
	enginetest.Equal(f.T, "warnings", f.Warnings(), "")
}

func TestValues(t *testing.T) {
	zeroDates := func(f *enginetest.Fixture) {
		f.Source.Exec("CREATE TABLE old (id int PRIMARY KEY, d date NOT NULL)", "INSERT INTO old VALUES (1, '0000-00-00')")
		f.Configure("tables: {old: {columns: true}}")
		f.Enable()
		f.Source.Exec("INSERT INTO old VALUES (2, '2021-00-09')")
	}
	enginetest.RunCases(t, enginetest.MariaDB, enginetest.Postgres, []enginetest.Case{{Name: "PostgreSQL refuses a zero date by name", Run: func(_ *testing.T, f *enginetest.Fixture) {
		zeroDates(f)
		_ = f.SyncFails(`table "old", key (id=1), column "d"`, "0000-00-00")
	}}})
	run(t, enginetest.MariaDB, map[string]func(*testing.T, *enginetest.Fixture){
		"zero dates are kept": func(_ *testing.T, f *enginetest.Fixture) {
			zeroDates(f)
			f.Sync()
			f.Target.Holds("SELECT d FROM old", "0000-00-00", "2021-00-09")
		},
		"the writer's time zone changes nothing": func(_ *testing.T, f *enginetest.Fixture) {
			f.Source.Exec("SET time_zone = '+05:45'", "CREATE TABLE shift (ts timestamp(6) PRIMARY KEY, dt datetime(6), n int)",
				"INSERT INTO shift VALUES ('2024-05-01 12:00:00.000007', '2024-05-01 12:00:00.000007', 0)")
			f.Start("tables: [shift]")
			f.Source.Exec("SET time_zone = '-08:00'", "UPDATE shift SET n = 1")
			f.Sync("shift incremental +0 ~1 -0 =0")
			f.Target.Holds("SELECT * FROM shift", "2024-05-01 06:15:00.000007+00:00|2024-05-01 12:00:00.000007|1")
		},
		"a load's ranges follow the order of ENUM and SET": func(t *testing.T, f *enginetest.Fixture) {
			f.Source.Exec("CREATE TABLE mix (e enum('z','it''s','a'), s set('y','b'), PRIMARY KEY (e, s))",
				"INSERT INTO mix SELECT e.n, s.n FROM (SELECT 1 n UNION SELECT 2 UNION SELECT 3) e, (SELECT 0 n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3) s")
			f.Pace = project.Pace{PageSize: 2}
			f.Start("tables: [mix]")
			f.Same("SELECT * FROM mix")
			enginetest.Equal(t, "rows", len(f.Target.Rows("SELECT * FROM mix")), 12)
		},
	})
}

func TestLoads(t *testing.T) {
	run(t, enginetest.MariaDB, map[string]func(*testing.T, *enginetest.Fixture){
		"a narrower column refuses by name": func(_ *testing.T, f *enginetest.Fixture) {
			f.Source.Exec("CREATE TABLE few (id int PRIMARY KEY, u int, e varchar(9), l varchar(9), c varchar(9))", "INSERT INTO few VALUES (1, 1, 'a', 'é', 'c')")
			f.Target.Exec("CREATE TABLE few (id int PRIMARY KEY, u int unsigned, e enum('a'), l varchar(9) CHARACTER SET latin1, c char(9))")
			f.Start("tables: [few]")
			for column, row := range map[string]string{"u": "-1, 'a', '', ''", "e": "1, 'A', '', ''", "l": "1, 'a', '😀', ''", "c": "1, 'a', '', 'c '"} {
				f.Source.Exec("REPLACE INTO few VALUES (2, " + row + ")")
				_ = f.SyncFails(`table "few", key (id=2), column "` + column + `"`)
			}
		},
		"a statement that is run again takes each row's own values": func(_ *testing.T, f *enginetest.Fixture) {
			f.Source.Exec("CREATE TABLE many (id int PRIMARY KEY, d decimal(30,10), x double, l varchar(9), b blob)",
				`INSERT INTO many (id) WITH RECURSIVE s (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 59) SELECT a.n * 60 + b.n FROM s a, s b`,
				// Each place in the statement holds a NULL, then a value, then a NULL again.
				"UPDATE many SET d = id + 12345678901234567890.0000000001, x = id / 7e0, l = 'é', b = x'ff00' WHERE id BETWEEN 1024 AND 2047",
				"UPDATE many SET l = '😀' WHERE id = 2500")
			f.Target.Exec("CREATE TABLE many (id int PRIMARY KEY, d decimal(30,10), x double, l varchar(9) CHARACTER SET latin1, b blob)")
			f.Configure("tables: [many]")
			f.Enable()
			_ = f.SyncFails(`table "many", key (id=2500), column "l"`)
			f.Source.Exec("UPDATE many SET l = NULL WHERE id = 2500")
			f.Sync()
			f.Same("SELECT * FROM many")
			f.Source.Exec("UPDATE many SET d = 1")
			f.Sync("many incremental +0 ~3600 -0 =0")
			f.Same("SELECT * FROM many")
		},
		"keys that the target takes as one are never merged": func(_ *testing.T, f *enginetest.Fixture) {
			f.Source.Exec("CREATE TABLE cc (k varchar(5) COLLATE utf8mb4_bin PRIMARY KEY)", "INSERT INTO cc VALUES ('ab')")
			f.Target.Exec("CREATE TABLE cc (k varchar(5) COLLATE utf8mb4_general_ci PRIMARY KEY)")
			f.Start("tables: [cc]")
			f.Source.Exec("INSERT INTO cc VALUES ('AB')")
			_ = f.SyncFails(`table "cc"`, "'AB'")
			f.Source.Exec("DELETE FROM cc WHERE k = 'ab'")
			f.Sync()
			f.Target.Holds("SELECT k FROM cc", "AB")
		},
	})
}
