package track

import (
	"github.com/tidemark/tidemark/internal/change"
	rows "github.com/tidemark/tidemark/internal/spool"
)

type spool struct{ rows.Rows }

func (s *spool) add(row change.Row) error                { return s.Add(row) }
func (s *spool) each(visit func(change.Row) error) error { return s.Each(visit) }
func (s *spool) close()                                  { s.Close() }
