package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"github.com/rlpipe/rlpipe/internal/cluster/server"
	"github.com/rlpipe/rlpipe/internal/sys/child"
)

// maxReloads bounds how often one request has its adapter loaded again.
const maxReloads = 8

// A servedAdapter is a version of the policy that the server holds.
type servedAdapter struct {
	name, folder string
	version      int64
}

// adapterName is the same in every shard, since by default vLLM batches the requests of one adapter
// at a time. It depends on the weights, since vLLM's prefix cache goes by the name.
func adapterName(version int64, folder string) string {
	files := child.Fingerprint([]string{filepath.Join(folder, "adapter_model.safetensors")})
	return fmt.Sprintf("rlpipe-%d-%.8x", version, sha256.Sum256([]byte(files)))
}

// serve gives the server a version.
func (r *remote) serve(version int64) (server.Model, error) {
	served := r.base
	if r.adapter.name != "" && r.adapter.version == version {
		served.ID = r.adapter.name
		return served, nil
	}
	weights, err := r.source.Await(version)
	switch {
	case err != nil:
		return served, err
	case weights.Model.Dir != r.source.Base.Model.Dir:
		return served, fmt.Errorf("policy %d is a whole model, and a server can only load adapters; "+
			"train with LoRA, or leave out --server", version)
	case weights.Adapter == "":
		return served, nil
	}
	adapter := servedAdapter{name: adapterName(version, weights.Adapter), folder: weights.Adapter, version: version}
	if err := r.load(r.stage.Context(), adapter); err != nil {
		return served, err
	}
	r.replaceAdapter(adapter)
	served.ID = adapter.name
	return served, nil
}

func (r *remote) load(ctx context.Context, adapter servedAdapter) error {
	if err := r.client.LoadAdapter(ctx, adapter.name, adapter.folder); err != nil {
		return fmt.Errorf("the server must be able to read %s: %w", adapter.folder, err)
	}
	return nil
}

func (r *remote) replaceAdapter(adapter servedAdapter) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.adapter.name != "" {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = r.client.UnloadAdapter(ctx, r.adapter.name) // the server evicts it when it needs the room
	}
	r.adapter = adapter
}

// completeReloading loads the adapter again if the server has lost it: a shard that is done with a
// version unloads it, while another may still be sampling.
func (r *remote) completeReloading(ctx context.Context, body server.Body) (server.Completion, error) {
	for reloads := 0; ; reloads++ {
		reply, err := r.client.Complete(ctx, body)
		refusal, _ := errors.AsType[server.Refusal](err)
		if refusal.Status != http.StatusNotFound || reloads == maxReloads {
			return reply, err
		}
		r.mu.Lock()
		adapter := r.adapter
		r.mu.Unlock()
		if adapter.name == "" || body["model"] != adapter.name {
			return reply, err
		}
		if err := r.load(ctx, adapter); err != nil {
			return reply, err
		}
	}
}
