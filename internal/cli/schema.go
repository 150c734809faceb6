package cli

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/config"
)

func (a *app) schema() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of tidemark.yaml, for editors", Args: cobra.NoArgs,
		Example: "  tidemark schema > " + config.SchemaFile,
		RunE: func(*cobra.Command, []string) error {
			schema, err := config.Schema()
			if err == nil {
				_, err = a.stdout.Write(schema)
			}
			return err
		},
	}
}

// writeConfiguration saves a new file, and beside it the schema that its first line names.
func writeConfiguration(path, text string) error {
	schema, err := config.Schema()
	if err != nil {
		return err
	}
	if err := writeNew(path, "# yaml-language-server: $schema="+config.SchemaFile+"\n"+text); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(filepath.Dir(path), config.SchemaFile), schema, 0o666)
}
