package project

import (
	"context"

	"github.com/tidemark/tidemark/internal/entity"
	"github.com/tidemark/tidemark/internal/track"
)

// Pullable returns the entities for a reader that pulls records. They are the
// same slice until the project is closed.
func (p *Project) Pullable(ctx context.Context) ([]*entity.Entity, error) {
	err := p.resolve(ctx)
	return p.entities, err
}

// Pull opens a snapshot of one of the entities that [Project.Pullable] returned.
// After a transient error, close the project and ask for them again.
func (p *Project) Pull(ctx context.Context, e *entity.Entity) (*track.Snapshot, error) {
	return p.tracker.Open(ctx, e)
}
