package table

import (
	"fmt"

	"github.com/tidemark/tidemark/internal/change"
	"github.com/tidemark/tidemark/internal/engine"
)

// match is the condition that two aliases have the same key, bytewise, whatever
// the table's collation. The alias that an index is to find comes first.
func (in *intake) match(found string, foundKey []change.Column, by string, byKey []change.Column) string {
	root := in.parts[0]
	left, right := root.of(found, foundKey), root.of(by, byKey)
	common := engine.Common(foundKey, byKey)
	var conditions []string
	for i, column := range foundKey {
		if in.nullKeys {
			conditions = append(conditions, root.db.Same(left[i], right[i]))
		} else {
			conditions = append(conditions, engine.EqualAs(left[i:i+1], right[i:i+1], common[i:i+1]))
		}
		if column.Type == byKey[i].Type && root.db.Bytewise(left[i], column) != "" {
			conditions = append(conditions, "NOT "+root.db.Differs(left[i:i+1], right[i:i+1], foundKey[i:i+1]))
		}
	}
	return engine.All(conditions...)
}

// hasStagedKey is the condition that the record of an alias's row is among the staged keys.
func (s *staged) hasStagedKey(alias string) string {
	if s.in.keys == "" {
		return "1 = 0"
	}
	sameRecord := s.in.match("k", s.in.parts[0].key(), alias, s.rootKey())
	return fmt.Sprintf("EXISTS (SELECT 1 FROM %s k WHERE %s)", s.in.keys, sameRecord)
}

// isStaged is the condition that the row t is among the staged rows.
func (s *staged) isStaged() string {
	if s.stage == "" {
		return "1 = 0"
	}
	return fmt.Sprintf("EXISTS (SELECT 1 FROM %s x WHERE %s)", s.stage, s.in.match("x", s.key(), "t", s.key()))
}
