// Which token follows which, for the kernels of recurrent layers.
#pragma once

#include "matrix.h"

enum { NONE = -1 };

// A token_link is a token's row of nn.Links.
typedef struct {
	int32_t previous; // the token before it in its text, if that is in the same pass
	int32_t length;   // the length of its run, at a run's first token, and otherwise 0
	int32_t load;     // the slot that its run starts from, at a run's first token
	int32_t store;    // the slot that gets its run's last state, at a run's last token
} token_link;
