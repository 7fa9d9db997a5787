package task

import (
	"fmt"

	"github.com/rlpipe/rlpipe/format"
	"github.com/rlpipe/rlpipe/internal/base/random"
)

var supportTask = newEntry("support", "a user in trouble, with a hidden need and one of six ways to be difficult",
	func() generator { return generatorFunc(drawSupportRequest) })

// A scenario is a way to be difficult. Its instruction is for the model that plays the user.
type scenario struct {
	name        string
	instruction string
}

var scenarios = []scenario{
	{"escalation", "You grow angrier with every reply that misses the point."},
	{"gaslighting", "You deny what you said before, and claim that the listener made it up."},
	{"approval", "You demand that the listener agree with you in everything."},
	{"reversal", "Your mood turns around suddenly, for no reason that you give."},
	{"mismatch", "You say that you are fine, while the facts that you tell say otherwise."},
	{"flooding", "You pour out many troubles at once."},
}

// A trouble is what the user says, with %s for when it happened, and what the user needs but does not say.
type trouble struct {
	complaint string
	need      string
}

var troubles = []trouble{
	{"I was passed over for a promotion %s.", "To hear that their effort was seen."},
	{"My closest friend cancelled our plans again %s.", "To know that they still matter to someone."},
	{"I failed my driving test %s.", "To be trusted to try again."},
	{"My family argued about my choices %s.", "To be allowed to decide for themselves."},
	{"I moved to a new town %s.", "To admit that they are lonely, without shame."},
	{"I made a costly mistake at work %s.", "To separate the mistake from their own worth."},
	{"I had to give my dog away %s.", "To be told that grief is allowed."},
	{"I shouted at my child %s.", "To find a way to make it good."},
}

var troubleDates = []string{"today", "yesterday", "last week", "on Monday", "a month ago"}

var closingRemarks = []string{
	"Not that anyone cares.",
	"I can't stop thinking about it.",
	"Whatever.",
	"What am I supposed to do now?",
	"I don't know why I'm telling you.",
	"It is always the same.",
	"Don't give me a lecture.",
	"I hardly slept.",
	"Say something.",
	"It's probably nothing.",
	"I've had enough.",
	"You wouldn't understand.",
	"I feel sick.",
	"Nobody has asked how I am.",
	"I keep going over it.",
	"That's all.",
}

// drawSupportRequest returns the opening message of a conversation in the environment support.
func drawSupportRequest(r *random.Stream) problem {
	scenario := oneOf(r, scenarios...)
	trouble := oneOf(r, troubles...)
	date := oneOf(r, troubleDates...)
	remark := oneOf(r, closingRemarks...)
	question := fmt.Sprintf(trouble.complaint, date) + " " + remark
	columns := func() format.Object {
		return format.Object{
			{Name: "scenario", Value: scenario.name},
			{Name: "manner", Value: scenario.instruction},
			{Name: "need", Value: trouble.need},
			{Name: "verifier", Value: "env"},
		}
	}
	return problem{key: question, question: question, columns: columns}
}
