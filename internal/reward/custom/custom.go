// Package custom turns a user's own code into verifiers: a Python reward function that was written for
// TRL or verl ([Module]), or a shell command ([Command]).
package custom

// maxEarlyFailures is how often the user's code may hang or crash before its first answer. After that many failures
// the code is assumed to be broken, since going on could cost a timeout for every row.
const maxEarlyFailures = 8
