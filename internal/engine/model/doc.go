// Package model defines the forward pass of Hugging Face models, and loads their weights onto a device.
// One definition serves sampling, scoring and training.
//
// A model family is one file, such as llama.go. It reads config.json and assembles a [Config] out of
// modules: [Embedding], [Attention], [GatedMLP], [RMSNorm] and [Linear]. Each module declares the weights
// that it reads, the per-token inputs that it needs, and the state that it caches between tokens.
// Loading, LoRA, the KV cache and the memory estimates all follow from those declarations.
//
// Shapes are written with T for the tokens in a pass, and Hidden for the width of the residual stream.
package model
