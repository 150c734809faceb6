// Package web is the page that `serve` shows: plain files, embedded as they are.
package web

import (
	"embed"
	"net/http"
)

//go:embed index.html assets
var files embed.FS

// Handler serves the page at / and its files under /assets/.
func Handler() http.Handler { return http.FileServerFS(files) }
