// Package custom turns a user's own code into verifiers: a Python reward function that was written for
// TRL or verl ([Module]), or a shell command ([Command]).
package custom

// maxEarlyFailures is how often the user's code may hang or crash before its first answer. Beyond that it
// is taken not to work at all, since it would otherwise cost a timeout for every row.
const maxEarlyFailures = 8
