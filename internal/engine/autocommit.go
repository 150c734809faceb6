package engine

import (
	"context"

	"github.com/tidemark/tidemark/internal/change"
)

// The seams of an engine on which DDL commits the transaction that it runs in.

// Sweeper is an installer whose plans can stop halfway.
type Sweeper interface {
	// Leftovers drops the triggers and log tables that belong to none of logs.
	Leftovers(ctx context.Context, conn Conn, logs []Log) ([]string, error)
}

// IndexedStager is a stager that can index a staging table only as it creates it.
type IndexedStager interface {
	// StageIndexed is [Stager.Stage] with an index for joins on key.
	StageIndexed(ctx context.Context, conn Conn, name, list, from string, key []change.Column) (string, error)
}
