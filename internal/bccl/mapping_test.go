package bccl

import (
	"strings"
	"testing"
)

func FuzzParseMapping(f *testing.F) {
	f.Add(`{"T": [{"FieldNo": 1, "FieldName": "a"}], "ValidateOnInsert": "true"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if fields, err := parseMapping(strings.NewReader(text)); (err == nil) == (len(fields) == 0) {
			t.Errorf("got %v and %v", fields, err)
		}
	})
}
