// Command bccl runs command lines written for BCCL, the Business Central command line tool.
package main

import (
	"os"

	"github.com/tidemark/tidemark/internal/bccl"
)

func main() { os.Exit(bccl.Main()) }
