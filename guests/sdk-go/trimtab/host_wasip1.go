package trimtab

// This file is `trimtab:reconcile-json` in the component model's canonical ABI. Only strings cross it. One is
// passed as its address and length, and returned through the address of such a pair.

import (
	"runtime/debug"
	"time"
	"unsafe"
)

type pair struct {
	address uint32
	length  uint32
}

var (
	// The WASI adapter asks for its memory while Go's runtime is still starting, and has no heap.
	earlyMemory [192 << 10]byte
	earlyUsed   uintptr
	hasHeap     bool
	// allocated holds what the host has passed, by address.
	allocated = map[uint32][]byte{}
	// returned outlasts an export, for the host to read.
	returned     []byte
	returnedPair pair
)

func init() {
	// A collection reads the clock, which is forbidden while the host allocates. Each call has new memory.
	debug.SetGCPercent(-1)
	hasHeap = true
}

//go:wasmexport cabi_realloc
func allocate(_ uint32, _ uint32, alignment uint32, size uint32) unsafe.Pointer {
	if hasHeap {
		// Go aligns an allocation to its size's largest power of two, up to 8.
		received := make([]byte, size, (size+8)&^7)
		start := unsafe.Pointer(unsafe.SliceData(received))
		allocated[uint32(uintptr(start))] = received
		return start
	}
	start := uintptr(unsafe.Pointer(&earlyMemory))
	earlyUsed += -(start + earlyUsed) & uintptr(alignment-1)
	block := earlyMemory[earlyUsed : earlyUsed+uintptr(size)]
	earlyUsed += uintptr(size)
	return unsafe.Pointer(unsafe.SliceData(block))
}

func give(text []byte) unsafe.Pointer {
	returned = text
	returnedPair = pair{uint32(uintptr(unsafe.Pointer(unsafe.SliceData(returned)))), uint32(len(returned))}
	return unsafe.Pointer(&returnedPair)
}

//go:wasmexport trimtab:reconcile-json/guest@0.1.0#info
func exportInfo() unsafe.Pointer {
	return give(answer(registered.info))
}

//go:wasmexport trimtab:reconcile-json/guest@0.1.0#describe
func exportDescribe(config, _ uint32) unsafe.Pointer {
	return give(answer(func() (any, error) {
		return registered.describe(allocated[config])
	}))
}

//go:wasmexport trimtab:reconcile-json/guest@0.1.0#reconcile
func exportReconcile(request, _, object, _, config, _ uint32) unsafe.Pointer {
	return give(answer(func() (any, error) {
		return registered.reconcile(newContext(allocated[request], allocated[object]), allocated[config])
	}))
}

func newContext(requestText, objectText []byte) *Context {
	request := unmarshal[struct {
		Module, Cluster, Refusal string
		Standing                 Standing
		NowMs                    int64
		Clusters                 map[string]string
		Children                 []Ref
		AbsentKinds              []Kind
		Unmutated                *Object
		Review                   *Review
		Purpose                  Purpose
	}](requestText)
	cx := &Context{
		Standing:    request.Standing,
		Module:      request.Module,
		Now:         time.UnixMilli(request.NowMs).UTC(),
		Refusal:     request.Refusal,
		Clusters:    request.Clusters,
		ChildRefs:   request.Children,
		AbsentKinds: request.AbsentKinds,
		Review:      request.Review,
		Purpose:     request.Purpose,
		Host:        realHost{},
	}
	if err := cx.Object.UnmarshalJSON(objectText); err != nil {
		panic(err)
	}
	cx.Object.Cluster = request.Cluster
	cx.Unmutated = cx.Object
	if request.Unmutated != nil {
		cx.Unmutated = *request.Unmutated
		cx.Unmutated.Cluster = request.Cluster
	}
	return cx
}

//go:wasmimport trimtab:reconcile-json/host@0.1.0 get
func importGet(target string, result unsafe.Pointer)

//go:wasmimport trimtab:reconcile-json/host@0.1.0 list
func importList(query string, result unsafe.Pointer)

//go:wasmimport trimtab:reconcile-json/host@0.1.0 changes
func importChanges(action string, result unsafe.Pointer)

//go:wasmimport trimtab:reconcile-json/host@0.1.0 log
func importLog(level, message string)

//go:wasmimport trimtab:reconcile-json/probes@0.1.0 probe
func importProbe(check string, result unsafe.Pointer)

type realHost struct{}

func (realHost) Get(target Ref) []byte {
	importGet(string(marshal(target)), unsafe.Pointer(&returnedPair))
	return allocated[returnedPair.address]
}

func (realHost) List(query Query) []byte {
	importList(string(marshal(query)), unsafe.Pointer(&returnedPair))
	return allocated[returnedPair.address]
}

func (realHost) Changes(action Action) []byte {
	importChanges(string(marshal(action)), unsafe.Pointer(&returnedPair))
	return allocated[returnedPair.address]
}

func (realHost) Log(level, message string) {
	importLog(level, message)
}

// observe is no method of the host, so that the linker drops the import from a module that does not probe.
func observe(_ Host, probe Probe) Observation {
	importProbe(string(marshal(probe)), unsafe.Pointer(&returnedPair))
	return unmarshal[Observation](allocated[returnedPair.address])
}
