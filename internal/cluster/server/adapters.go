package server

// This file has vLLM's API for loading LoRA adapters while it runs.

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
)

// CheckAdapters fails unless the server can load adapters. It sends an empty load_lora_adapter request. A server that
// can load adapters rejects the request as incomplete, and any other server rejects the endpoint as unknown.
func (c *Client) CheckAdapters(ctx context.Context, m Model) error {
	unable := fmt.Errorf("%s (%s) cannot load adapters as it runs, so it cannot sample from a run; "+
		"start vLLM with --enable-lora and VLLM_ALLOW_RUNTIME_LORA_UPDATING=True, "+
		"or give --run '' to sample from its model as it is", c, cmp.Or(m.Owner, "of an unknown kind"))

	err := c.post(ctx, "load_lora_adapter", Body{}, nil)
	if err == nil {
		return unable
	}
	switch AsRefusal(err).Status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return nil
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return unable
	}
	return err
}

// LoadAdapter has the server read an adapter's folder, and serve it as a model of the given name.
func (c *Client) LoadAdapter(ctx context.Context, name, folder string) error {
	err := c.post(ctx, "load_lora_adapter", Body{"lora_name": name, "lora_path": folder}, nil)
	// The adapter may have been loaded by another shard, or by an earlier try whose answer was lost.
	if strings.Contains(AsRefusal(err).Message, "already been loaded") {
		return nil
	}
	return err
}

// UnloadAdapter has the server free an adapter.
func (c *Client) UnloadAdapter(ctx context.Context, name string) error {
	return c.post(ctx, "unload_lora_adapter", Body{"lora_name": name}, nil)
}
