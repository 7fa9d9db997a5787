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

static target describe_card(const char *plugin, const char *card, const char *layout) {
	void *library = dlopen(plugin, RTLD_LAZY);
	table *(*get_api)(void) = library ? dlsym(library, "GetPjrtApi") : NULL;
	if (!get_api) return (target){.error = strdup(dlerror())};
	table *api = get_api();
	struct { HEADER; } start = {sizeof start};
	struct { HEADER; const char *name; size_t name_length; int type; const char *text; size_t length; } options[] = {
		{sizeof *options, NULL, "target_config", 13, 0, card, strlen(card)}, {sizeof *options, NULL, "topology", 8, 0, layout, strlen(layout)},
	};
	struct { HEADER; const char *name; size_t length; void *options; size_t count; void *topology; } request = {sizeof request, NULL, "", 0, options, 2};
	char *error = call(api, INITIALIZE, &start);
	if (!error) error = call(api, CREATE_TOPOLOGY, &request);
	return (target){api, request.topology, error};
}

static char *compile_for(table *api, void *topology, const char *text, char replicas, int64_t *temporary) {
	const char options[] = {0x1A, 4, 0x20, replicas, 0x28, 1}; // a CompileOptionsProto, with one partition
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

	"github.com/rlpipe/rlpipe/internal/engine/graph"
	"github.com/rlpipe/rlpipe/internal/sys/plugin"
)

// Offline stands in for a GPU that is not there. Programs are compiled for it but not run, and
// every buffer reads as zeros. It keeps count of the memory that the card would need.
type Offline struct {
	api      *C.table
	topology unsafe.Pointer

	counting   sync.Mutex
	live, peak int
}

// OpenOffline takes a card as the text of XLA's GpuTargetConfigProto, its memory in bytes, and how many there are.
func OpenOffline(card string, memory, count int) (*Device, error) {
	found, err := plugin.Find("cuda")
	if err != nil {
		return nil, err
	}
	setEnvironment(found)
	path, text, layout := C.CString(found.Path), C.CString(card), C.CString(fmt.Sprint("1x1x", count))
	defer C.free(unsafe.Pointer(path))
	defer C.free(unsafe.Pointer(text))
	defer C.free(unsafe.Pointer(layout))
	target := C.describe_card(path, text, layout)
	if err := fromC(target.error); err != nil {
		return nil, fmt.Errorf("%s: %w", found.Path, err)
	}
	first := (&platform{plugin: found, memory: memory}).devices(count)
	for _, d := range first.peers {
		d.offline = &Offline{api: target.api, topology: target.topology}
	}
	return first, nil
}

func fromC(message *C.char) error {
	if message == nil {
		return nil
	}
	defer C.free(unsafe.Pointer(message))
	return oneLine(errors.New(C.GoString(message)))
}

// compile returns the bytes that the program needs besides its arguments and results.
func (o *Offline) compile(source string, replicas int) (int, error) {
	text := C.CString(source)
	defer C.free(unsafe.Pointer(text))
	var temporary C.int64_t
	err := fromC(C.compile_for(o.api, o.topology, text, C.char(replicas), &temporary))
	return int(temporary), err
}

func (d *Device) newOffline(shape graph.Shape) *Buffer {
	d.offline.count(shape.Bytes())
	return &Buffer{Shape: shape, on: d, counted: true}
}

func (d *Device) executeOffline(p *Program, inputs []*Buffer) []*Buffer {
	d.offline.count(p.temporary)
	defer d.offline.count(-p.temporary)
	outputs := make([]*Buffer, len(p.results))
	for i, result := range p.results {
		if at := p.replaces[i]; at >= 0 {
			outputs[i] = inputs[at]
		} else {
			outputs[i] = d.newOffline(result.Shape)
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

// OfflineUse is the most memory that any peer had in use since the last call, what all have in use now,
// and how many programs have been compiled.
func (d *Device) OfflineUse() (peak, live, programs int) {
	for _, peer := range d.peers {
		o := peer.offline
		peak, live, o.peak = max(peak, o.peak), live+o.live, o.live
	}
	return peak, live, len(d.programs)
}
