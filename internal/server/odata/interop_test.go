package odata_test

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/engine/enginetest"
	"github.com/tidemark/tidemark/internal/testserver"
)

// nodeModules returns the folder with OASIS's schemas and another project's client.
func nodeModules(t *testing.T, program string) string {
	dir := os.Getenv("TIDEMARK_TEST_NODE_MODULES")
	if _, err := exec.LookPath(program); err != nil || dir == "" {
		testserver.Unavailable(t, "install "+program+", run `npm install odata-csdl @odata/client`, and point TIDEMARK_TEST_NODE_MODULES at its node_modules")
	}
	return dir
}

func TestMetadataValidates(t *testing.T) {
	t.Parallel()
	schema := filepath.Join(nodeModules(t, "xmllint"), "odata-csdl", "schemas", "edmx.xsd")
	validate := func(document string) error {
		command := exec.CommandContext(t.Context(), "xmllint", "--nonet", "--noout", "--schema", schema, "-")
		command.Stdin = strings.NewReader(document)
		if output, err := command.CombinedOutput(); err != nil {
			return errors.New(string(output))
		}
		return nil
	}
	const all = `tables: {"*": }`
	for part, s := range map[string]*service{
		`Type="Collection(tidemark.orders_lines_notes)"`: newShop(t, enginetest.SQLite),
		`<PropertyRef Name="_50__"/>`:                    newService(t, enginetest.SQLite, all, oddTables...),
		`Name="v" Type="Edm.PrimitiveType"`:              newService(t, enginetest.SQLite, all, looseTables...),
		`Type="Edm.Decimal" Precision="9" Scale="2"`:     newService(t, enginetest.Postgres, all, typedTables...),
	} {
		document := s.answers(http.StatusOK, part, "$metadata").text
		must(t, validate(document))
		enginetest.Mentions(t, validate(strings.Replace(document, `<Property Name="`, `<Property Name="1 `, 1)), "fails to validate")
	}
}

func TestAnotherProjectsClientReads(t *testing.T) {
	t.Parallel()
	modules := nodeModules(t, "node")
	command := exec.CommandContext(t.Context(), "node", "testdata/client.js", newShop(t, enginetest.SQLite).root)
	command.Env = append(os.Environ(), "NODE_PATH="+modules, "NODE_NO_WARNINGS=1")
	output, err := command.CombinedOutput()
	enginetest.Equal(t, "output", string(output), `O'Neil 50%
2
[{"id":1,"total":10.25,"lines":[{"id":10,"ord":1,"qty":2},{"id":11,"ord":1,"qty":3}]}]
orders has no record with the key (9)
`)
	must(t, err)
}
