package odata

import (
	"context"
	"net/http"
	"strconv"

	"github.com/tidemark/tidemark/internal/odata"
	"github.com/tidemark/tidemark/internal/track"
)

// read is one request for a set's records, and the response that it builds.
type read struct {
	odata.Response
	snapshot *track.Snapshot
	view     track.View
	lists    *track.KeyLists
	applied  []string
}

func (r *read) answer(ctx context.Context) (_ reply, err error) {
	switch r.Request.Resource {
	case odata.ResourceCount:
		return r.count(ctx)
	case odata.ResourceCollection:
		err = r.collection(ctx)
	default:
		err = r.record(ctx)
	}
	if err != nil {
		return reply{}, err
	}
	body, err := r.Body()
	return reply{r.Request.ContentType(), body, r.applied}, err
}

// choose applies $select, $expand and $filter.
func (r *read) choose() (err error) {
	if r.Projection, err = r.Set.Project(r.Request); err != nil {
		return err
	}
	r.view.Children = r.Projection.Children()
	if text := r.Request.Filter(); text != "" {
		r.view.Filter, err = r.Set.ParseFilter(text)
	}
	return err
}

func (r *read) count(ctx context.Context) (reply, error) {
	if err := r.choose(); err != nil {
		return reply{}, err
	}
	count, err := r.snapshot.CountView(ctx, r.view)
	return reply{contentType: "text/plain;charset=utf-8", body: strconv.AppendInt(nil, count, 10)}, err
}

func (r *read) record(ctx context.Context) (err error) {
	if err := r.choose(); err != nil {
		return err
	}
	if r.view.Filter, err = r.Set.ParseKey(r.Request.Key); err != nil {
		return err
	}
	r.view.Size = 1
	page, err := r.snapshot.Browse(ctx, r.view, track.Cursor{})
	switch {
	case err != nil:
		return err
	case len(page.Parts[0]) == 0:
		return odata.Errorf(http.StatusNotFound, "%s has no record with the key (%s)", r.Set.Name, r.Request.Key)
	case page.Next != nil:
		return odata.Errorf(http.StatusConflict, "%s has several records with the key (%s); mend them, or name a `key:` that is unique", r.Set.Name, r.Request.Key)
	}
	r.Parts = page.Parts
	return nil
}
