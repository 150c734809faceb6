package track

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// Bookmark is the place of a reader that notes no position in the source. Links
// that clients keep hold it as JSON.
type Bookmark struct {
	Version change.Version `json:"v"`
	Token   string         `json:"t"`
	// Anchor is the last version at which anything happened to the stream.
	// Pruning keeps that cut's record, so it vouches for the bookmark of a
	// quiet stream when the bookmark's own record is gone.
	Anchor      change.Version `json:"av"`
	AnchorToken string         `json:"at"`
}

// Identity returns the random name that the source drew at its first cut.
func (s *Snapshot) Identity() string { return s.registry.source }

// Bookmark returns the place of a reader that has all of a stream as of this snapshot.
func (s *Snapshot) Bookmark(ctx context.Context, stream change.Stream) (Bookmark, error) {
	var last change.Version
	for _, n := range s.trackedNodes(stream) {
		t, err := s.tracking(usageOf(n))
		if err != nil {
			return Bookmark{}, err
		}
		last = max(last, t.changed, t.floor(usageOf(n)).Version)
	}
	anchor, err := s.cutFrom(ctx, last)
	return Bookmark{s.Version(), s.registry.latest.Token, anchor.Version, anchor.Token}, err
}

// Resume is [Snapshot.Since] for a bookmark. It also returns the version to read from.
func (s *Snapshot) Resume(ctx context.Context, stream change.Stream, b Bookmark) (from change.Version, active bool, err error) {
	checkpoint := change.Checkpoint{Version: b.Version, Token: b.Token}
	cut, err := s.cutFrom(ctx, b.Version)
	if err != nil {
		return 0, false, err
	}
	if cut.Version > b.Version {
		checkpoint = change.Checkpoint{Version: b.Anchor, Token: b.AnchorToken}
	}
	active, err = s.Since(ctx, stream, checkpoint)
	return checkpoint.Version, active, err
}

// anchors selects the versions that may be a bookmark's anchor while the log
// still holds every change after them.
func (r *registry) anchors() string {
	versions := []change.Version{0}
	for _, t := range r.tables {
		versions = slices.Concat(versions, t.state.Started, engine.Map(t.state.Floors, func(f floor) change.Version { return f.Version }))
	}
	slices.Sort(versions)
	list := engine.Map(slices.Compact(versions), func(v change.Version) string { return fmt.Sprint(v) })
	return fmt.Sprintf("(version IN (%s) OR version IN (SELECT changed FROM {tables} UNION SELECT pruned FROM {tables}))", engine.List(list))
}
