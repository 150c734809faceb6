package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/tidemark/tidemark/internal/change"
)

// Event is an entry of `events:`.
type Event struct {
	Name Text
	// Entity triggers, and Payload is sent.
	Entity, Payload Text
	On              []change.Op
	IncludePrevious bool
	ChangedLines    bool
	Batch           bool
	XML             bool

	To      Text
	Secret  Text
	Headers []Header
	// Attempts is how often a run tries a message, and Concurrency how many
	// requests a webhook has in flight.
	Attempts, Concurrency int
	Timeout               time.Duration
	Every                 Every
}

// Header is a property that each of an event's messages carries.
type Header struct {
	Name, Value string
}

var (
	// An event's name is part of folder names and of each message's type.
	eventName  = regexp.MustCompile(`^[\pL\d_][\pL\d_. -]{0,99}$`)
	headerName = regexp.MustCompile(`^[\w.-]+$`)
	// ownHeader matches those that tidemark sets.
	ownHeader = regexp.MustCompile(`(?i)^(content-type|content-length|NAVRecordChangeType|nats-msg-id|webhook-(id|timestamp|signature))$`)
)

func (r *reader) events(n *yaml.Node) []Event {
	var events []Event
	r.entries(n, func(name Text, settings *yaml.Node) {
		e := r.event(name, settings)
		switch {
		case !eventName.MatchString(name.Value):
			r.fail(settings, "the name of event %q may hold only letters, digits, spaces and _ . -, and at most 100", name.Value)
		case e.Entity.Value == "":
			r.fail(settings, "event %q has no `entity:`; name the entity or table whose changes it sends", name.Value)
		case e.To.Value == "":
			r.fail(settings, "event %q has no `to:`; add a line such as `to: https://example.com/hook`", name.Value)
		case e.Payload.Value == "":
			e.Payload = e.Entity
		}
		events = append(events, e)
	})
	return events
}

func (r *reader) event(name Text, settings *yaml.Node) Event {
	e := Event{
		Name: name, On: []change.Op{change.OpInsert, change.OpUpdate, change.OpDelete, change.OpRename},
		Attempts: 8, Concurrency: 1, Timeout: 30 * time.Second,
	}
	second := func(first, second string) func(*yaml.Node) bool {
		return func(n *yaml.Node) bool { return r.choice(n, first, second) == second }
	}
	r.settings(settings,
		set("entity", &e.Entity, r.text),
		set("payload", &e.Payload, r.text),
		set("on", &e.On, r.eventOperations),
		set("include_previous", &e.IncludePrevious, r.flag),
		set("lines", &e.ChangedLines, second("all", "changed")),
		set("messages", &e.Batch, second("each", "batch")),
		set("format", &e.XML, second("json", "xml")),
		set("to", &e.To, r.text),
		set("secret", &e.Secret, r.text),
		set("headers", &e.Headers, r.headers),
		set("every", &e.Every, r.every),
		set("attempts", &e.Attempts, r.count),
		set("concurrency", &e.Concurrency, r.count),
		setting{"timeout", func(n *yaml.Node) {
			if e.Timeout = r.duration(n); e.Timeout == 0 {
				r.fail(n, "`timeout:` is zero; write it like 30s")
			}
		}},
	)
	return e
}

func (r *reader) eventOperations(n *yaml.Node) []change.Op {
	var operations []change.Op
	r.items(n, func(item *yaml.Node) {
		operations = append(operations, change.Op(r.choice(item, "insert", "update", "delete", "rename")))
	})
	if operations == nil {
		r.fail(n, "`on:` lists nothing; name some of insert, update, delete and rename, or remove it for all")
	}
	return operations
}

func (r *reader) count(n *yaml.Node) int {
	const most = 1000
	count, err := strconv.Atoi(r.word(n))
	if err != nil || count < 1 || count > most {
		r.fail(n, "expected a whole number from 1 to %d", most)
	}
	return count
}

// headers never repeats a value, which is often a secret.
func (r *reader) headers(n *yaml.Node) []Header {
	var headers []Header
	r.entries(n, func(name Text, value *yaml.Node) {
		header := Header{name.Value, r.word(value)}
		switch {
		case !headerName.MatchString(header.Name):
			r.fail(value, "%q is not a header's name; use letters, digits and _ . -", header.Name)
		case ownHeader.MatchString(header.Name):
			r.fail(value, "tidemark sets the header %q itself; remove it", header.Name)
		case strings.ContainsFunc(header.Value, unicode.IsControl):
			r.fail(value, "the value of header %q holds a line break or another control character; remove it", header.Name)
		}
		headers = append(headers, header)
	})
	return headers
}

// Sends reports whether `on:` selects an operation.
func (e Event) Sends(op change.Op) bool { return slices.Contains(e.On, op) }
