package odata

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/odata"
	"github.com/tidemark/tidemark/internal/track"
)

// linkFormat is the version of [place], which clients keep.
const linkFormat = 1

// place is all that a link carries, so that any worker can go on from it.
type place struct {
	Format      int64  `json:"f"`
	Fingerprint string `json:"e"`
	// From is where a delta starts, and nil in a first read.
	From *track.Bookmark `json:"from,omitempty"`
	// To is fixed by the first page of a tracked read, and starts the next delta.
	To *track.Bookmark `json:"to,omitempty"`
	// Seen is the version of the latest page, where that is past To or From.
	// A restore to a point between the two would otherwise go unnoticed.
	Seen *track.Bookmark `json:"seen,omitempty"`
	// After and Passed are the cursor.
	After  []byte `json:"k,omitempty"`
	Passed int    `json:"n,omitempty"`
	Size   int    `json:"size,omitempty"`
	// Top is what is left of $top.
	Top *int64 `json:"top,omitempty"`
}

func (p place) encode() []byte {
	data, _ := json.Marshal(p)
	return data
}

// signer uses the source's identity: it is random, every worker reads the same
// one, and no response holds it.
func (r *read) signer() odata.Signer { return odata.Signer(r.snapshot.Identity()) }

// locate returns where a request starts.
func (r *read) locate() (place, error) {
	at := place{Format: linkFormat, Fingerprint: r.snapshot.Checkpoint(r.view.Stream).Fingerprint, Top: r.Request.Top}
	if !r.Request.IsLink() {
		return at, nil
	}
	state, err := r.Request.State(r.signer())
	if err != nil {
		return at, err
	}
	var linked place
	err = json.Unmarshal(state, &linked)
	if err = cmp.Or(change.CheckFormat("the link", linked.Format, linkFormat), err); err == nil && linked.Fingerprint != at.Fingerprint {
		err = &change.Gap{Cause: "the entity's definition or columns have changed"}
	}
	return linked, err
}

func (r *read) collection(ctx context.Context) error {
	at, err := r.locate()
	if err != nil {
		return err
	}
	if err := r.choose(); err != nil {
		return err
	}
	r.Delta = at.From != nil
	if r.Tracked = r.Delta || at.To != nil || r.Request.Track && !r.Request.IsLink(); r.Tracked {
		if err := r.track(ctx, &at); err != nil {
			return err
		}
	}
	if r.Request.Count {
		count, err := r.snapshot.CountView(ctx, r.view)
		if r.Count = &count; err != nil {
			return err
		}
	}
	page, err := r.page(ctx, at)
	if err != nil {
		return err
	}
	r.Parts, r.Deleted, r.Excluded = page.Parts, page.Deleted, page.Excluded
	if r.Request.PageSize > 0 && r.Set.Keyed() {
		r.applied = append(r.applied, fmt.Sprintf("odata.maxpagesize=%d", r.Request.PageSize))
	}
	return r.link(at, page)
}

// track checks that the client's copy can be kept exact, and notes this snapshot in its place.
func (r *read) track(ctx context.Context, at *place) error {
	if err := r.trackable(); err != nil {
		return err
	}
	if held := cmp.Or(at.Seen, at.To); held != nil {
		if _, _, err := r.snapshot.Resume(ctx, r.view.Stream, *held); err != nil {
			return err
		}
	}
	now, err := r.snapshot.Bookmark(ctx, r.view.Stream)
	if at.To == nil {
		at.To, r.applied = &now, append(r.applied, "odata.track-changes")
	}
	if at.Seen = nil; now.Anchor > at.To.Version {
		at.Seen = &now
	}
	return err
}

func (r *read) trackable() error {
	shape := r.Set.Shape
	if shape.Unlogged != "" {
		return odata.Errorf(http.StatusNotImplemented, "the changes of entity %q cannot be tracked: %s. Read it in full, without the preference", shape.Entity, shape.Unlogged)
	}
	if r.Request.Top != nil {
		return odata.Errorf(http.StatusBadRequest, "$top would leave a tracked copy incomplete; for smaller pages, prefer odata.maxpagesize")
	}
	if r.view.Filter == nil {
		return nil
	}
	for _, position := range r.view.Filter.Columns() {
		if root := shape.Parts[0]; root.IsUntracked(position) {
			return odata.Errorf(http.StatusBadRequest, "$filter tests %q, whose changes are not tracked, so rows would leave the filter unseen; add it to the entity's `track:`",
				root.Columns[position].Name)
		}
	}
	return nil
}

func (r *read) page(ctx context.Context, at place) (*track.ViewPage, error) {
	after, _ := change.DecodeRow(at.After)
	cursor, empty := track.Cursor{After: after, Passed: at.Passed}, &track.ViewPage{Parts: make([][]change.Row, len(r.Set.Shape.Parts))}
	if r.view.Size = cmp.Or(r.Request.PageSize, at.Size, odata.DefaultPageSize); !r.Set.Keyed() {
		r.view.Size = odata.MaxPageSize
	}
	if at.Top != nil {
		if r.view.Size = int(min(int64(r.view.Size), *at.Top)); r.view.Size == 0 {
			return empty, nil
		}
	}
	if !r.Delta {
		return r.snapshot.Browse(ctx, r.view, cursor)
	}
	from, active, err := r.snapshot.Resume(ctx, r.view.Stream, *at.From)
	if err != nil || !active {
		return empty, err
	}
	return r.snapshot.Delta(ctx, r.view, track.Period{From: from, To: *at.To}, cursor, r.lists)
}

// link gives the response the link that follows its page, if any does.
func (r *read) link(at place, page *track.ViewPage) error {
	if at.Top != nil {
		at.Top = new(*at.Top - int64(len(page.Parts[0])))
	}
	switch more := page.Next != nil && (at.Top == nil || *at.Top > 0); {
	case more && !r.Set.Keyed():
		return odata.Errorf(http.StatusBadRequest, "entity %q has no usable key to page by, and its rows do not fit one page of %d rows or %d MiB; name a `key:`, or narrow the request",
			r.Set.Shape.Entity, odata.MaxPageSize, track.ViewBytes>>20)
	case more:
		at.After, at.Passed, at.Size = page.Next.After.Encode(nil), page.Next.Passed, r.view.Size
		r.NextLink = r.Request.NextLink(r.signer(), at.encode())
	case r.Tracked:
		next := place{Format: linkFormat, Fingerprint: at.Fingerprint, From: at.To, Seen: at.Seen, Size: r.view.Size}
		r.DeltaLink = r.Request.DeltaLink(r.signer(), next.encode())
	}
	return nil
}
