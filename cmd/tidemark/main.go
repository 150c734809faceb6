// Command tidemark keeps other databases in step with a business database.
package main

import (
	"os"

	"github.com/tidemark/tidemark/internal/cli"
)

func main() { os.Exit(cli.Main()) }
