package server

import (
	"fmt"
	"net/http"
	"time"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/project"
	"github.com/tidemark/tidemark/internal/state"
)

// parkedRow leaves out the message's body, which may be large.
type parkedRow struct {
	Name   string    `json:"name"`
	ID     string    `json:"id"`
	Op     change.Op `json:"op"`
	Key    string    `json:"key"`
	Events int       `json:"events"`
	At     time.Time `json:"at"`
	Error  string    `json:"error"`
}

func parked(r *http.Request, p *project.Project) (listing[parkedRow], error) {
	return list(func(add func(parkedRow) error) error {
		return p.Parked(r.Context(), nil, func(m project.Parked) error {
			return add(parkedRow{m.Name, m.ID, m.Op, string(m.Key), m.Events, m.ParkedAt, change.ReplaceSecrets(m.Error, "***")})
		})
	})
}

// retryParked releases the messages that a request names, or all of its event's, and has them sent.
func (s *service) retryParked(r *http.Request) (receipt, error) {
	job, err := jobOf(r, s.project())
	if err != nil {
		return receipt{}, err
	}
	count, err := s.project().RetryParked(r.Context(), job.Name, r.URL.Query()["id"])
	if err != nil {
		return receipt{}, err
	}
	return receipt{fmt.Sprintf("%d message(s) of %s will be sent again.", count, job.Name)}, s.scheduler.Request(r.Context(), state.TaskSync, job.Name)
}
