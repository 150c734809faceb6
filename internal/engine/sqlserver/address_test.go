package sqlserver

import (
	"strings"
	"testing"

	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/tidemark/tidemark/internal/change"
)

func TestAddresses(t *testing.T) {
	type read struct {
		host, instance, database, user, password string
		port                                     uint64
		encryption                               msdsn.Encryption
		trust                                    bool
	}
	for text, want := range map[string]read{
		"sqlserver://sync:p%40ss@db:1444?database=erp": {"db", "", "erp", "sync", "p@ss", 1444, msdsn.EncryptionRequired, false},
		"Server=tcp:db.example.com,1433;Initial Catalog=erp;Persist Security Info=False;User ID=sync;Password='a;b''}';" +
			"MultipleActiveResultSets=False;Encrypt=True;TrustServerCertificate=False;Connection Timeout=30;": {
			"db.example.com", "", "erp", "sync", "a;b'}", 1433, msdsn.EncryptionRequired, false},
		`Data Source=db\NAV; Database=erp; UID=sync; PWD={a}}b}; Pooling=False; Trust Server Certificate=yes; Command Timeout=0`: {
			"db", "NAV", "erp", "sync", "a}b", 0, msdsn.EncryptionRequired, true},
		"Server=db;Database=erp;Trusted_Connection=true;Encrypt=no":                       {"db", "", "erp", "", "", 0, msdsn.EncryptionOff, true},
		`Server=db;Database=erp;Authentication="Active Directory Default";Encrypt=strict`: {"db", "", "erp", "", "", 0, msdsn.EncryptionStrict, false},
	} {
		db := must(New(text, Native))
		c := must(msdsn.Parse(must(parseAddress(text)).dsn()))
		if got := (read{c.Host, c.Instance, c.Database, c.User, c.Password, c.Port, c.Encryption, c.TrustServerCertificate}); got != want || !IsAddress(text) {
			t.Errorf("%s: got %+v", text, got)
		}
		if c.ConnTimeout != 0 || want.password != "" && strings.Contains(db.Address, want.password) {
			t.Errorf("%s: statements time out after %s, and it is shown as %s", text, c.ConnTimeout, db.Address)
		}
	}
}

func TestBadAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"sqlserver://sync:hush@db/erp":                              "names no database",
		"sqlserver://sync:hush#1@db?database=erp":                   "percent-encode",
		"Server=db;Database=erp;UID=a;PWD=x;hush=1":                 "setting 5",
		"Server=db;Database=erp;UID=a;PWD=x;hush":                   "double quotes",
		"sqlserver://sync:hush%E9@db?database=erp":                  "not UTF-8",
		"Server=db;Database=erp;UID=a;PWD=hush\xe9":                 "not UTF-8",
		"Server=db;Database=erp":                                    "names no login",
		`Server=(localdb)\dev;Database=erp;UID=a;PWD=hush`:          "over TCP",
		"Server=db;Database=erp;UID=a;PWD=hush;Encrypt=perhaps":     "encrypt",
		"Server=db;Database=erp;UID=a;PWD=hush;Authentication=Nope": "Nope",
	} {
		if _, err := New(text, Native); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestFit(t *testing.T) {
	for _, c := range []struct {
		native        string
		fits, refused change.Value
	}{
		{"tinyint", change.Int(255), change.Int(256)},
		{"money", change.Text("-922337203685477.5808"), change.Text("922337203685477.5808")},
		{"smallmoney", change.Text("214748.3647"), change.Text("214748.3648")},
		{"decimal(38,18)", change.Text("18446744073709551615"), change.Text("NaN")},
		{"datetime", change.Text("1753-01-01 00:00:00.997"), change.Text("2024-01-01 00:00:00.001")},
		{"smalldatetime", change.Text("2079-06-06 23:59:00"), change.Text("2024-01-01 00:00:01")},
		{"date", change.Text("0001-01-01"), change.Text("0000-01-01")},
		{"nvarchar(2)", change.Text("😀"), change.Text("😀a")},
		{"binary(2)", change.Bytes("ab"), change.Bytes("a")},
		{"uniqueidentifier", change.Text("00112233-4455-6677-8899-aabbccddeeff"), change.Text("0011")},
	} {
		fit := sqlserver{}.Fit(change.Type{Kind: change.KindAny, Loose: true}, typeOf(c.native))
		if got, err := fit(c.fits); err != nil || got != c.fits {
			t.Errorf("%s: %s became %s, %v", c.native, c.fits, got, err)
		}
		if got, err := fit(c.refused); err == nil {
			t.Errorf("%s took %s as %s", c.native, c.refused, got)
		}
	}
}

// FuzzAddress checks that the driver gets the password that was written, and that no message has it.
func FuzzAddress(f *testing.F) {
	f.Add("Server=db,1;Database=erp;UID=sync;", `a;b'}"`)
	f.Add("Data Source=(local)\\NAV; Initial Catalog={e;rp}; User ID='x'; Encrypt=no;", "")
	f.Add("sqlserver://sync@db/NAV?database=erp&", "%")
	f.Fuzz(func(t *testing.T, settings, password string) {
		const mark = "hunter2"
		password = mark + password + mark
		a, err := parseAddress(settings + `;Password="` + strings.ReplaceAll(password, `"`, `""`) + `"`)
		switch {
		case strings.Contains(settings, mark):
		case err != nil && strings.Contains(err.Error(), mark):
			t.Errorf("the password is in: %v", err)
		case err == nil && a[keyPassword] == password:
			if read, err := msdsn.Parse(a.dsn()); err == nil && read.Password != password {
				t.Errorf("the driver reads %q as %q", password, read.Password)
			}
		}
	})
}
