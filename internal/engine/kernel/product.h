// Matrix products on all threads.
//
// The tokens are packed into panels, and the weights are the lines. So a forward pass reads
// bfloat16 weights where they lie, in the order of their file, and they are never packed.
#pragma once

#include "pack.h"
#include "tile.h"

enum {
	MAX_TERMS = 6,
	MAX_PRODUCTS = 3,
	PRODUCT_VECTORS = 3,
	// The panels that one task reads stay in the second-level cache for the next.
	PANEL_BUDGET = 400 << 10,
	PACK_STEPS = 8,
};

// An operand is the rows or the columns of a matrix.
typedef struct {
	matrix source;
	bool columns;
	ptrdiff_t count, depth;
	word *panels; // null if it is read from source
	ptrdiff_t panel_size;
} operand;

static operand rows_in_place(matrix m) { return (operand){m, false, m.rows, words_for(m.cols)}; }

static operand with_panels(operand o) {
	o.panel_size = (o.depth | 1) * LANES; // odd, so that panels do not compete for the same cache sets
	o.panels = floats(pieces(o.count, LANES) * o.panel_size);
	return o;
}

// These have room for panels, which pack fills.
static operand rows_of(matrix m) { return with_panels(rows_in_place(m)); }
static operand columns_of(matrix m) { return with_panels((operand){m, true, m.cols, words_for(m.rows)}); }

INLINE int pack_tasks(const operand *o) { return o->columns ? pieces(o->depth, PACK_STEPS) : pieces(o->count, LANES); }

static void pack_task(const void *job, int index, int thread) {
	const operand *o = job;
	for (; index >= pack_tasks(o); o++) index -= pack_tasks(o);
	if (o->columns) {
		ptrdiff_t at = index * PACK_STEPS;
		columns_to_panels(some_rows(&o->source, at * PER_WORD, PACK_STEPS * PER_WORD), least(PACK_STEPS, o->depth - at), o->panels + at * LANES, o->panel_size);
	} else {
		rows_to_panel(some_rows(&o->source, index * LANES, LANES), o->panels + index * o->panel_size);
	}
}

// With many tokens, each operand or product is a job of its own. Every job then gives a thread the
// same tokens, whose numbers are still in its cache. With few, it matters more to have few jobs.
enum { FEW_TOKENS = 128 };

static void pack(const operand *operands, int count) {
	for (int first = 0, last = 0, tasks = 0; last < count; last++) {
		tasks += pack_tasks(&operands[last]);
		if (last + 1 < count && operands[last].source.rows <= FEW_TOKENS) continue;
		in_parallel(pack_task, operands + first, tasks);
		first = last + 1, tasks = 0;
	}
}

// A product is out[i][j] = scale * (the sum over terms of left[i] · right[j]) + bias[j] + onto[i][j].
typedef struct {
	matrix out;
	float scale;
	const float *bias, *onto; // either may be null; onto has out's stride, and may be out
	int terms;
	operand left[MAX_TERMS], right[MAX_TERMS]; // left is packed

	ptrdiff_t blocks; // of rows
} product;

INLINE int product_tasks(const product *p) { return p->blocks * pieces(p->out.cols, LANES); }

static void add_term(product *p, operand left, operand right) { p->left[p->terms] = left, p->right[p->terms++] = right; }

// lines_of makes a term of LANES lines, which fetches the next ones over so many tiles.
static term lines_of(const operand *o, ptrdiff_t first, int tile_count, word **room) {
	term t = {.depth = o->depth};
	const matrix *m = &o->source;
	ptrdiff_t bytes;
	if (o->panels) {
		t.lines = o->panels + first / LANES * o->panel_size, t.line = 1, t.step = LANES;
		t.ahead = (const char *)(t.lines + o->panel_size), bytes = 4 * LANES;
	} else {
		t.lines = (const word *)address(m, first, 0), t.line = m->stride / PER_WORD, t.step = 1;
		t.ahead = address(m, first + LANES, 0), bytes = LANES * PER_WORD * (m->bf16 ? 2 : 4);
		if (m->bf16 != (PER_WORD == 2) || m->cols % PER_WORD || first + LANES > m->rows) {
			rows_to_lines(some_rows(m, first, LANES), LANES, *room);
			t.lines = *room, t.line = line_size(m->cols), *room += LANES * t.line;
		}
	}
	t.pace = pieces(bytes, tile_count);
	return t;
}

// finish turns LANES lines of sums into a square of out.
INLINE void finish(const product *p, const float *sums, ptrdiff_t stride, ptrdiff_t row, ptrdiff_t col, bool bf16, bool whole) {
	const ptrdiff_t rows = whole ? LANES : p->out.rows - row, cols = whole ? LANES : p->out.cols - col;
	vec v[LANES], scale = splat(p->scale), bias = p->bias ? load_some(p->bias + col, cols) : splat(0);
	UNROLLED for (int i = 0; i < LANES; i++) v[i] = load(sums + i * stride);
	transpose(v);
	const matrix out = {address(&p->out, row, col), bf16, rows, cols, p->out.stride, whole};
	const float *onto = p->onto ? p->onto + row * out.stride + col : NULL;
	UNROLLED for (int i = 0; i < LANES; i++) {
		if (i >= rows) break;
		vec y = fused(v[i], scale, bias);
		put(&out, i, 0, onto ? y + load_some(onto + i * out.stride, cols) : y);
	}
}

typedef struct {
	const product *products;
	word *room; // for each thread, lines that must be converted
	ptrdiff_t room_size;
} product_job;

// A task is LANES columns of out, for some panels of rows.
static void product_task(const void *job, int index, int thread) {
	const product_job *j = job;
	const product *p = j->products;
	for (; index >= product_tasks(p); p++) index -= product_tasks(p);
	ptrdiff_t strips = pieces(p->out.cols, LANES), col = index % strips * LANES, cols = p->out.cols - col;
	// The panels are shared evenly among groups, as a lone one is slow, and the groups among blocks.
	ptrdiff_t panels = pieces(p->out.rows, LANES), all = pieces(panels, PRODUCT_VECTORS), block = index / strips;
	ptrdiff_t group = block * all / p->blocks, groups = (block + 1) * all / p->blocks - group;
	ptrdiff_t panel = group * panels / all, left = (group + groups) * panels / all - panel;

	term terms[MAX_TERMS];
	word *room = j->room + thread * j->room_size;
	for (int t = 0; t < p->terms; t++) terms[t] = lines_of(&p->right[t], col, left == 1 ? 1 : 2 * groups, &room);
	for (; groups > 0; groups--) {
		int vectors = pieces(left, groups), lines = vectors == 1 ? LANES : LANES / 2;
		for (int t = 0; t < p->terms; t++)
			for (int v = 0; v < vectors; v++) terms[t].panels[v] = p->left[t].panels + (panel + v) * p->left[t].panel_size;
		for (ptrdiff_t row = panel * LANES; row < (panel + vectors) * LANES; row++) {
			__builtin_prefetch(address(&p->out, row, col), 1);
			if (p->onto) __builtin_prefetch(p->onto + row * p->out.stride + col, 0, 2);
		}

		enum { STRIDE = PRODUCT_VECTORS * LANES };
		_Alignas(64) float sums[LANES * STRIDE];
		for (int line = 0; line < LANES; line += lines) {
			tiles[lines][vectors](terms, p->terms, &(placing){sums + line * STRIDE, STRIDE, line});
			for (int t = 0; t < p->terms; t++) terms[t].ahead += terms[t].depth * terms[t].pace;
		}
		for (int v = 0; v < vectors; v++, panel++, left--) {
			ptrdiff_t row = panel * LANES, rows = p->out.rows - row;
			if (rows < LANES || cols < LANES) finish(p, sums + v * LANES, STRIDE, row, col, p->out.bf16, false);
			else if (PER_WORD == 2 && p->out.bf16) finish(p, sums + v * LANES, STRIDE, row, col, true, true);
			else finish(p, sums + v * LANES, STRIDE, row, col, false, true);
		}
	}
}

// room_for is the words that a thread may need to convert lines of this many numbers.
INLINE ptrdiff_t room_for(const product *p) {
	ptrdiff_t words = 0;
	for (int t = 0; t < p->terms; t++) words += p->right[t].panels ? 0 : LANES * line_size(p->right[t].source.cols);
	return words;
}

// cut_rows chooses how many blocks the rows of out are cut into.
static void cut_rows(product *p) {
	ptrdiff_t depth = 0, groups = pieces(p->out.rows, PRODUCT_VECTORS * LANES), strips = pieces(p->out.cols, LANES);
	for (int t = 0; t < p->terms; t++) depth += p->left[t].depth;
	p->blocks = pieces(groups, most(1, PANEL_BUDGET / (4 * LANES * PRODUCT_VECTORS * depth)));
	if (p->out.rows > FEW_TOKENS) p->blocks = least(groups, threads * pieces(most(p->blocks, pieces(4 * threads, strips)), threads));
}

static void multiply(product *products, int count) {
	size_t mark = scratch_mark();
	product_job job = {products};
	for (product *p = products; p < products + count; p++) cut_rows(p), job.room_size = most(job.room_size, room_for(p));
	job.room = floats(threads * job.room_size);
	for (int last = 0, tasks = 0; last < count; last++) {
		tasks += product_tasks(&products[last]);
		if (last + 1 < count && products[last].out.rows <= FEW_TOKENS) continue;
		in_parallel(product_task, &job, tasks);
		job.products = products + last + 1, tasks = 0;
	}
	scratch_release(mark);
}
