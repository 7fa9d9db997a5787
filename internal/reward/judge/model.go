// Package judge has the verifiers that ask a model.
package judge

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/cluster/server"
	"github.com/rlpipe/rlpipe/internal/reward/final"
)

type chat = []format.Message

// A model answers many chats at once. One that it cannot answer gets "", or no odds.
type model interface {
	write(chats []chat, tokens int) ([]final.Completion, error)
	weigh(chats []chat) ([]odds, error)
	// reasons tells, from up to tokens of its answer to one chat, whether it reasons before it replies.
	reasons(c chat, tokens int) (thinks, sure bool, err error)
	close()
}

// odds are the probabilities that a reply starts with yes, and with no.
type odds struct{ yes, no float64 }

// share is NaN if together they have less than least, as then the judge meant to say something else.
func (o odds) share(least float64) float64 {
	if o.yes+o.no < least {
		return math.NaN()
	}
	return o.yes / (o.yes + o.no)
}

// add counts a spelling of either, in any case and with any punctuation.
func (o *odds) add(text string, probability float64) {
	switch strings.ToLower(strings.Trim(text, " \t\n.,;:!*\"'`")) {
	case "yes":
		o.yes += probability
	case "no":
		o.no += probability
	}
}

// A Bench holds the models of one stage, each once.
type Bench struct {
	Model, Server string // for the judges that name neither
	Timeout       time.Duration
	Notef         func(format string, args ...any)

	models map[[2]string]*seat
	keys   server.Keyring
}

var errNoJudge = errors.New("it needs a judge: give verify --judge MODEL or --server URL")

func (b *Bench) seat(name, address string) (*seat, error) {
	if name == "" && address == "" {
		name, address = b.Model, b.Server
	}
	key := [2]string{name, address}
	switch {
	case b.models[key] != nil:
		return b.models[key], nil
	case b.models == nil:
		b.models = map[[2]string]*seat{}
	}
	switch {
	case address != "":
		client, err := server.New(address, server.Options{
			Concurrency: concurrency, Retries: 8, Timeout: b.Timeout, Notef: b.Notef, Keys: &b.keys,
		})
		if err != nil {
			return nil, fmt.Errorf("its server: %w", err)
		}
		b.models[key] = &seat{model: &remote{client: client, name: name}}
	case name != "":
		b.models[key] = &seat{model: &local{name: name}}
	default:
		return &seat{model: absent{}}, nil
	}
	return b.models[key], nil
}

// Close ends the models' processes.
func (b *Bench) Close() {
	for _, m := range b.models {
		m.close()
	}
}

// absent does for a rubric whose criteria are all rules.
type absent struct{}

func (absent) write([]chat, int) ([]final.Completion, error) { return nil, errNoJudge }
func (absent) reasons(chat, int) (bool, bool, error)         { return false, false, errNoJudge }
func (absent) weigh([]chat) ([]odds, error)                  { return nil, errNoJudge }
func (absent) close()                                        {}
