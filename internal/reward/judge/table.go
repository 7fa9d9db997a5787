// Package judge holds the verifiers that ask a language model, each in a file named after it.
//
// Each verifier embeds a grader, which has the shared settings, and which turns prompts into the model's
// replies or into its probabilities of yes. The model runs in a child process or on a server.
package judge

import (
	"errors"
	"fmt"
	"time"

	"github.com/rlpipe/rlpipe/internal/base/method"
	"github.com/rlpipe/rlpipe/internal/cluster/server"
	"github.com/rlpipe/rlpipe/internal/reward/verifier"
)

// Table returns the verifiers that ask one of these models. Only one of the verifiers may run at a time.
func (m *Models) Table() *method.Registry[verifier.Verifier] {
	return method.NewRegistry("verifier",
		judgeEntry(m),
		rubricEntry(m),
		preferEntry(m),
		traceLiftEntry(m),
	)
}

// Models holds the judge models of one stage, so that verifiers which name the same model share it.
type Models struct {
	// DefaultName and DefaultServer serve the verifiers that name neither a model nor a server.
	DefaultName, DefaultServer string
	// Timeout is the time allowed for one request to a server.
	Timeout time.Duration
	Notef   func(format string, args ...any)

	opened map[modelAddress]*model
	keys   server.Keyring
}

// A modelAddress is a model's name, a server's URL, or both.
type modelAddress struct{ name, server string }

var errNoJudge = errors.New("it needs a judge: give verify --judge MODEL or --server URL")

// open returns the model at an address, or nil if both the address and the defaults are empty.
// It loads nothing and sends no request.
func (m *Models) open(address modelAddress) (*model, error) {
	if address == (modelAddress{}) {
		address = modelAddress{name: m.DefaultName, server: m.DefaultServer}
	}
	if address == (modelAddress{}) {
		return nil, nil
	}
	if m.opened[address] != nil {
		return m.opened[address], nil
	}
	backend, err := m.newBackend(address)
	if err != nil {
		return nil, err
	}
	if m.opened == nil {
		m.opened = map[modelAddress]*model{}
	}
	m.opened[address] = &model{backend: backend}
	return m.opened[address], nil
}

func (m *Models) newBackend(address modelAddress) (backend, error) {
	if address.server == "" {
		return newLocalBackend(address.name), nil
	}
	client, err := server.New(address.server, server.Options{
		Concurrency: maxConcurrentRequests,
		Retries:     maxRequestRetries,
		Timeout:     m.Timeout,
		Notef:       m.Notef,
		Keys:        &m.keys,
	})
	if err != nil {
		return nil, fmt.Errorf("its server: %w", err)
	}
	return &remoteBackend{client: client, name: address.name}, nil
}

// Close ends the processes of the local models.
func (m *Models) Close() {
	for _, model := range m.opened {
		model.backend.close()
	}
}
