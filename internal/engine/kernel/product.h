// Matrix products on all threads.
//
// Unlike in most libraries, it is the activations that are packed into panels, and the weights that serve as lines.
// So a forward pass reads bfloat16 weights where they lie in their mapped file, and never packs them.
#pragma once

#include "pack.h"
#include "tile.h"

enum {
	// A kernel has at most this many linear layers, and a product has a term for each one's weight and LoRA.
	MAX_LAYERS = 3,
	MAX_TERMS = 2 * MAX_LAYERS,
	// A tile takes a group of at most this many panels.
	GROUP_PANELS = 3,
	// The panels that one task reads should fit in this many bytes, to stay in the L2 cache for the next task.
	PANEL_BUDGET = 400 << 10,
	// A task packs this many steps of the depth of an operand's columns.
	PACK_STEPS = 8,
	// With more tokens than this, each operand and each product is a parallel_for of its own. A thread then gets the
	// same tokens every time, and finds them in its cache. With fewer tokens, saving synchronizations matters more.
	FEW_TOKENS = 128,
};

// An operand is the rows, or the columns, of a matrix.
typedef struct {
	matrix source;
	bool columns;
	ptrdiff_t count; // the number of those rows or columns
	ptrdiff_t depth;
	word *panels; // NULL if the operand is read from its source
	ptrdiff_t panel_size;
} operand;

static operand unpacked_rows(matrix m) { return (operand){.source = m, .count = m.rows, .depth = words_for(m.cols)}; }

static operand allocate_panels(operand o) {
	// An odd number of vectors keeps the panels from competing for the same cache sets.
	o.panel_size = (o.depth | 1) * LANES;
	o.panels = scratch_floats(ceil_div(o.count, LANES) * o.panel_size);
	return o;
}

// These two functions return operands with allocated but empty panels. Call pack on them before multiplying.
static operand packed_rows(matrix m) { return allocate_panels(unpacked_rows(m)); }

static operand packed_columns(matrix m) {
	return allocate_panels((operand){.source = m, .columns = true, .count = m.cols, .depth = words_for(m.rows)});
}

INLINE int pack_task_count(const operand *o) {
	return o->columns ? ceil_div(o->depth, PACK_STEPS) : ceil_div(o->count, LANES);
}

// The job is an array of operands. The index counts the first operand's tasks, then the second's, and so on.
static void pack_task(const void *job, int index, int thread) {
	const operand *o = job;
	while (index >= pack_task_count(o)) {
		index -= pack_task_count(o);
		o++;
	}
	if (o->columns) {
		ptrdiff_t step = index * PACK_STEPS;
		columns_to_panels(row_slice(&o->source, step * PER_WORD, PACK_STEPS * PER_WORD),
			min(PACK_STEPS, o->depth - step), o->panels + step * LANES, o->panel_size);
	} else {
		rows_to_panel(row_slice(&o->source, index * LANES, LANES), o->panels + index * o->panel_size);
	}
}

// pack fills the panels of some operands.
static void pack(const operand *operands, int count) {
	int first = 0;
	int tasks = 0;
	for (int last = 0; last < count; last++) {
		tasks += pack_task_count(&operands[last]);
		if (last + 1 < count && operands[last].source.rows <= FEW_TOKENS) continue;
		parallel_for(pack_task, operands + first, tasks);
		first = last + 1;
		tasks = 0;
	}
}

// A product is out[i][j] = scale * (the sum over its terms of left[i] · right[j]) + bias[j] + onto[i][j].
typedef struct {
	matrix out;
	float scale;
	const float *bias; // may be NULL
	const float *onto; // may be NULL; it has the stride of out, and may be out itself
	int term_count;
	operand left[MAX_TERMS]; // these must be packed
	operand right[MAX_TERMS];

	ptrdiff_t row_blocks; // the number of parts that multiply cuts the rows of out into
} product;

static void add_term(product *p, operand left, operand right) {
	p->left[p->term_count] = left;
	p->right[p->term_count++] = right;
}

INLINE int product_task_count(const product *p) { return p->row_blocks * ceil_div(p->out.cols, LANES); }

// term_of_lines returns a term, still without panels, for the LANES lines of an operand from first on.
// In the course of tile_count tiles, the term prefetches the next LANES lines.
// If the lines must be converted, it puts them at *workspace and advances that.
static term term_of_lines(const operand *o, ptrdiff_t first, int tile_count, word **workspace) {
	term t = {.depth = o->depth};
	const matrix *m = &o->source;
	ptrdiff_t bytes_per_step;
	if (o->panels) {
		// A panel can be read as lines whose words are a vector apart.
		t.lines = o->panels + first / LANES * o->panel_size;
		t.line_stride = 1;
		t.depth_stride = LANES;
		t.prefetch = (const char *)(t.lines + o->panel_size);
		bytes_per_step = F32_BYTES * LANES;
	} else {
		t.lines = (const word *)address(m, first, 0);
		t.line_stride = m->stride / PER_WORD;
		t.depth_stride = 1;
		t.prefetch = address(m, first + LANES, 0);
		bytes_per_step = LANES * PER_WORD * (m->bf16 ? BF16_BYTES : F32_BYTES);

		// Rows are lines as they are, unless they have the wrong type, end in half a word, or are too few.
		if (m->bf16 != (PER_WORD == 2) || m->cols % PER_WORD || first + LANES > m->rows) {
			rows_to_lines(row_slice(m, first, LANES), LANES, *workspace);
			t.lines = *workspace;
			t.line_stride = line_size(m->cols);
			*workspace += LANES * t.line_stride;
		}
	}
	t.prefetch_stride = ceil_div(bytes_per_step, tile_count);
	return t;
}

// write_square finishes the LANES by LANES square of out at (row, col). Sums has a row for each of its columns.
INLINE void write_square(
	const product *p, const float *sums, ptrdiff_t sums_stride, ptrdiff_t row, ptrdiff_t col, bool bf16, bool no_edges
) {
	const ptrdiff_t rows = no_edges ? LANES : p->out.rows - row;
	const ptrdiff_t cols = no_edges ? LANES : p->out.cols - col;
	vec square[LANES];
	vec scale = splat(p->scale);
	vec bias = p->bias ? load_partial(p->bias + col, cols) : splat(0);
	UNROLLED for (int i = 0; i < LANES; i++) square[i] = load(sums + i * sums_stride);
	transpose(square);

	const matrix out = {
		.data = address(&p->out, row, col),
		.bf16 = bf16,
		.rows = rows,
		.cols = cols,
		.stride = p->out.stride,
		.no_edges = no_edges,
	};
	const float *onto = p->onto ? p->onto + row * out.stride + col : NULL;
	UNROLLED for (int i = 0; i < LANES; i++) {
		if (i >= rows) break;
		vec y = fmadd(square[i], scale, bias);
		store_at(&out, i, 0, onto ? y + load_partial(onto + i * out.stride, cols) : y);
	}
}

typedef struct {
	const product *products;
	word *workspace; // for each thread, room for the lines that must be converted
	ptrdiff_t workspace_size;
} product_job;

// A task computes LANES columns of out, for one block of its rows. The index counts through one product after another.
static void product_task(const void *job, int index, int thread) {
	const product_job *j = job;
	const product *p = j->products;
	while (index >= product_task_count(p)) {
		index -= product_task_count(p);
		p++;
	}
	const ptrdiff_t column_blocks = ceil_div(p->out.cols, LANES);
	const ptrdiff_t col = index % column_blocks * LANES;
	const ptrdiff_t cols = p->out.cols - col;

	// The panels are shared evenly among groups, because a tile of one panel is slow, and the groups among row blocks.
	const ptrdiff_t all_panels = ceil_div(p->out.rows, LANES);
	const ptrdiff_t all_groups = ceil_div(all_panels, GROUP_PANELS);
	const ptrdiff_t row_block = index / column_blocks;
	const ptrdiff_t first_group = row_block * all_groups / p->row_blocks;
	ptrdiff_t groups_left = (row_block + 1) * all_groups / p->row_blocks - first_group;
	ptrdiff_t panel = first_group * all_panels / all_groups;
	ptrdiff_t panels_left = (first_group + groups_left) * all_panels / all_groups - panel;

	term terms[MAX_TERMS];
	word *workspace = j->workspace + thread * j->workspace_size;
	for (int t = 0; t < p->term_count; t++) {
		terms[t] = term_of_lines(&p->right[t], col, panels_left == 1 ? 1 : 2 * groups_left, &workspace);
	}

	for (; groups_left > 0; groups_left--) {
		// With several panels, the registers hold the sums of only half of the lines, so a group takes two tiles.
		const int panels = ceil_div(panels_left, groups_left);
		const int tile_lines = panels == 1 ? LANES : LANES / 2;
		for (int t = 0; t < p->term_count; t++) {
			for (int i = 0; i < panels; i++) {
				terms[t].panels[i] = p->left[t].panels + (panel + i) * p->left[t].panel_size;
			}
		}
		for (ptrdiff_t row = panel * LANES; row < (panel + panels) * LANES; row++) {
			prefetch_for_write(address(&p->out, row, col));
			if (p->onto) prefetch_to_l2(p->onto + row * p->out.stride + col);
		}

		enum { STRIDE = GROUP_PANELS * LANES };
		_Alignas(CACHE_LINE) float sums[LANES * STRIDE];
		for (int line = 0; line < LANES; line += tile_lines) {
			tiles[tile_lines][panels](terms, p->term_count,
				&(tile_position){.out = sums + line * STRIDE, .stride = STRIDE, .first_line = line});
			for (int t = 0; t < p->term_count; t++) terms[t].prefetch += terms[t].depth * terms[t].prefetch_stride;
		}

		for (int i = 0; i < panels; i++) {
			const ptrdiff_t row = panel * LANES;
			const ptrdiff_t rows = p->out.rows - row;
			// The last two calls pass constants, so that the compiler specializes write_square for each.
			if (rows < LANES || cols < LANES) {
				write_square(p, sums + i * LANES, STRIDE, row, col, p->out.bf16, false);
			} else if (PER_WORD == 2 && p->out.bf16) {
				write_square(p, sums + i * LANES, STRIDE, row, col, true, true);
			} else {
				write_square(p, sums + i * LANES, STRIDE, row, col, false, true);
			}
			panel++;
			panels_left--;
		}
	}
}

// workspace_for returns the words that a thread may need for the converted lines of a product.
INLINE ptrdiff_t workspace_for(const product *p) {
	ptrdiff_t words = 0;
	for (int t = 0; t < p->term_count; t++) {
		words += p->right[t].panels ? 0 : LANES * line_size(p->right[t].source.cols);
	}
	return words;
}

// choose_row_blocks cuts the rows of out into blocks whose panels fit the budget. With many tokens it also makes
// enough tasks to keep the threads busy, and the same number of blocks for each thread.
static void choose_row_blocks(product *p) {
	enum { MIN_TASKS_PER_THREAD = 4 };
	ptrdiff_t depth = 0;
	const ptrdiff_t groups = ceil_div(p->out.rows, GROUP_PANELS * LANES);
	const ptrdiff_t column_blocks = ceil_div(p->out.cols, LANES);
	for (int t = 0; t < p->term_count; t++) depth += p->left[t].depth;

	const ptrdiff_t groups_in_budget = max(1, PANEL_BUDGET / (F32_BYTES * LANES * GROUP_PANELS * depth));
	p->row_blocks = ceil_div(groups, groups_in_budget);
	if (p->out.rows > FEW_TOKENS) {
		const ptrdiff_t wanted = max(p->row_blocks, ceil_div(MIN_TASKS_PER_THREAD * thread_count, column_blocks));
		p->row_blocks = min(groups, thread_count * ceil_div(wanted, thread_count));
	}
}

// multiply computes some products, none of which may read the result of another.
static void multiply(product *products, int count) {
	size_t mark = scratch_mark();
	product_job job = {.products = products};
	for (product *p = products; p < products + count; p++) {
		choose_row_blocks(p);
		job.workspace_size = max(job.workspace_size, workspace_for(p));
	}
	job.workspace = scratch_floats(thread_count * job.workspace_size);

	int tasks = 0;
	for (int last = 0; last < count; last++) {
		tasks += product_task_count(&products[last]);
		if (last + 1 < count && products[last].out.rows <= FEW_TOKENS) continue;
		parallel_for(product_task, &job, tasks);
		job.products = products + last + 1;
		tasks = 0;
	}
	scratch_release(mark);
}
