package server

import (
	"context"
	"fmt"
	"net/http"
)

// A Model is an entry in a server's list of models.
type Model struct {
	ID      string `json:"id"`
	Owner   string `json:"owned_by"`      // the kind of server, such as vllm
	Root    string `json:"root"`          // the name or folder that vLLM loaded the model from
	Parent  string `json:"parent"`        // the base model, if this is an adapter
	Context int    `json:"max_model_len"` // the context length in tokens, or 0 if the server does not say
}

// maxListedModels bounds the names in an error message.
const maxListedModels = 20

// Model returns the server's model with that name. If no model has the name, required is false, and the server has
// exactly one base model, Model returns that base model.
func (c *Client) Model(ctx context.Context, name string, required bool) (Model, error) {
	var list struct{ Data []Model }
	err := c.get(ctx, "models", &list)
	if required && AsRefusal(err).Status == http.StatusNotFound {
		return Model{ID: name}, nil // A gateway may lack the /models endpoint.
	}
	if err != nil {
		return Model{}, err
	}

	var baseModels []Model
	var names []string
	for _, m := range list.Data {
		isBase := m.Parent == ""
		if m.ID == name || isBase && name != "" && m.Root == name {
			return m, nil
		}
		names = append(names, m.ID)
		if isBase {
			baseModels = append(baseModels, m)
		}
	}
	if len(baseModels) == 1 && !required {
		return baseModels[0], nil
	}
	return Model{}, fmt.Errorf("%s serves %q; name one with --model", c, names[:min(len(names), maxListedModels)])
}
