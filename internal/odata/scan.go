package odata

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

type tokenKind int

const (
	tokenEnd tokenKind = iota
	// tokenWord is a name, an operator, or a literal that has no quotes.
	tokenWord
	tokenString
	tokenBinary
	tokenMark
)

const (
	marks  = "(),="
	spaces = " \t\r\n"
)

type token struct {
	kind tokenKind
	text string
}

func (t token) String() string {
	if t.kind == tokenEnd {
		return "the end"
	}
	return strconv.Quote(shorten(t.text, 60))
}

// tokens is what is left of a filter or of a key.
type tokens []token

func scan(text string) (tokens, error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, invalidf("it must be UTF-8 text with no NUL")
	}
	var found tokens
	for text = strings.TrimLeft(text, spaces); text != ""; text = strings.TrimLeft(text, spaces) {
		next := token{kind: tokenString}
		if rest, ok := strings.CutPrefix(text, "binary'"); ok {
			next.kind, text = tokenBinary, "'"+rest
		}
		switch end := strings.IndexAny(text+" ", marks+spaces+"'"); {
		case end > 0:
			next, text = token{tokenWord, text[:end]}, text[end:]
		case text[0] != '\'':
			next, text = token{tokenMark, text[:1]}, text[1:]
		default:
			var closed bool
			if next.text, text, closed = cutString(text[1:]); !closed {
				return nil, invalidf("a string has no closing quote; write a quote inside one as two")
			}
		}
		found = append(found, next)
	}
	return found, nil
}

// cutString reads up to a closing quote. Two quotes stand for one.
func cutString(text string) (content, rest string, closed bool) {
	for {
		var piece string
		piece, text, closed = strings.Cut(text, "'")
		if content += piece; !closed || !strings.HasPrefix(text, "'") {
			return content, text, closed
		}
		content, text = content+"'", text[1:]
	}
}

func (ts tokens) peek(ahead int) token {
	if ahead >= len(ts) {
		return token{}
	}
	return ts[ahead]
}

func (ts *tokens) next() token {
	next := ts.peek(0)
	*ts = (*ts)[min(1, len(*ts)):]
	return next
}

// is reports whether t is this word or mark, rather than a string that holds it.
func (t token) is(text string) bool {
	return (t.kind == tokenWord || t.kind == tokenMark) && t.text == text
}

func (ts *tokens) accept(text string) bool {
	found := ts.peek(0).is(text)
	if found {
		ts.next()
	}
	return found
}

func (ts *tokens) expect(text string) error {
	if ts.accept(text) {
		return nil
	}
	return invalidf("expected %q, found %s", text, ts.peek(0))
}
