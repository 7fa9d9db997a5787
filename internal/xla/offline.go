package xla

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// These mirror the parts of PJRT that compile without a device, which gopjrt does not wrap.
#define HEADER size_t size; void *extensions
typedef struct { HEADER; struct { HEADER; int major, minor; } version; void *(*functions[])(void *); } table;
enum { ERROR_MESSAGE = 1, INITIALIZE = 3, DESTROY_EXECUTABLE = 40, CREATE_TOPOLOGY = 82, COMPILE = 89, MEMORY_STATS = 96 };

// The message of an error lives as long as the error, which is never freed.
static char *call(table *api, int function, void *request) {
	struct { HEADER; void *error; const char *text; size_t length; } message = {sizeof message, NULL, api->functions[function](request)};
	if (!message.error) return NULL;
	api->functions[ERROR_MESSAGE](&message);
	return strndup(message.text, message.length);
}

typedef struct { table *api; void *topology; char *error; } target;

static target describe_card(const char *plugin, const char *card) {
	void *library = dlopen(plugin, RTLD_LAZY);
	table *(*get_api)(void) = library ? dlsym(library, "GetPjrtApi") : NULL;
	if (!get_api) return (target){.error = strdup(dlerror())};
	table *api = get_api();
	struct { HEADER; } start = {sizeof start};
	struct { HEADER; const char *name; size_t name_length; int type; const char *text; size_t length; } options[] = {
		{sizeof *options, NULL, "target_config", 13, 0, card, strlen(card)}, {sizeof *options, NULL, "topology", 8, 0, "1x1x1", 5},
	};
	struct { HEADER; const char *name; size_t length; void *options; size_t count; void *topology; } request = {sizeof request, NULL, "", 0, options, 2};
	char *error = call(api, INITIALIZE, &start);
	if (!error) error = call(api, CREATE_TOPOLOGY, &request);
	return (target){api, request.topology, error};
}

static char *compile_for(table *api, void *topology, const char *text, int64_t *temporary) {
	const char options[] = {0x1A, 4, 0x20, 1, 0x28, 1}; // a CompileOptionsProto: one replica, one partition
	struct { HEADER; const char *text; size_t length; const char *format; size_t format_length; } program = {sizeof program, NULL, text, strlen(text), "mlir", 4};
	struct { HEADER; void *topology, *program; const char *options; size_t length; void *client, *executable; } request = {
		sizeof request, NULL, topology, &program, options, sizeof options};
	char *error = call(api, COMPILE, &request);
	if (error) return error;
	struct { HEADER; void *executable; int64_t code, arguments, results, aliased, temporary, rest[16]; } stats = {sizeof stats, NULL, request.executable};
	error = call(api, MEMORY_STATS, &stats);
	*temporary = stats.temporary;
	struct { HEADER; void *executable; } end = {sizeof end, NULL, request.executable};
	free(call(api, DESTROY_EXECUTABLE, &end));
	return error;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/rlpipe/rlpipe/internal/graph"
	"github.com/rlpipe/rlpipe/internal/plugin"
)

// Offline stands in for a GPU that is not there. Programs are compiled for it but not run, and
// every buffer reads as zeros. It keeps count of the memory that the card would need.
type Offline struct {
	Programs int // compiled so far

	api      *C.table
	topology unsafe.Pointer

	counting   sync.Mutex
	live, peak int
}

// OpenOffline takes the card as the text of XLA's GpuTargetConfigProto, and its memory in bytes.
func OpenOffline(card string, memory int) (*Device, *Offline, error) {
	found, err := plugin.Find("cuda")
	if err != nil {
		return nil, nil, err
	}
	setEnvironment(found)
	path, text, o := C.CString(found.Path), C.CString(card), &Offline{}
	defer C.free(unsafe.Pointer(path))
	defer C.free(unsafe.Pointer(text))
	target := C.describe_card(path, text)
	if err := fromC(target.error); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", found.Path, err)
	}
	o.api, o.topology = target.api, target.topology
	return &Device{plugin: found, programs: map[any]*Program{}, memory: memory, offline: o}, o, nil
}

func fromC(message *C.char) error {
	if message == nil {
		return nil
	}
	defer C.free(unsafe.Pointer(message))
	return oneLine(errors.New(C.GoString(message)))
}

// compile returns the bytes that the program needs besides its arguments and results.
func (o *Offline) compile(source string) (int, error) {
	text := C.CString(source)
	defer C.free(unsafe.Pointer(text))
	var temporary C.int64_t
	err := fromC(C.compile_for(o.api, o.topology, text, &temporary))
	o.Programs++
	return int(temporary), err
}

func (o *Offline) newBuffer(shape graph.Shape) *Buffer {
	o.count(shape.Bytes())
	return &Buffer{Shape: shape, offline: o}
}

func (o *Offline) execute(p *Program, inputs []*Buffer) []*Buffer {
	o.count(p.temporary)
	defer o.count(-p.temporary)
	outputs := make([]*Buffer, len(p.results))
	for i, result := range p.results {
		if at := p.replaces[i]; at >= 0 {
			outputs[i] = inputs[at]
		} else {
			outputs[i] = o.newBuffer(result.Shape)
		}
	}
	return outputs
}

func (o *Offline) count(bytes int) {
	o.counting.Lock()
	defer o.counting.Unlock()
	o.live += bytes
	o.peak = max(o.peak, o.live)
}

// Peak is the most memory in use at once since the last call, and what is in use now.
func (o *Offline) Peak() (peak, live int) {
	o.counting.Lock()
	defer o.counting.Unlock()
	peak, o.peak = o.peak, o.live
	return peak, o.live
}
