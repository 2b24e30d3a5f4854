// Package trimtab is for writing a Trimtab module in Go.
//
// A module is two functions. Describe says what it touches, and Reconcile turns one object into a [Plan].
// Neither does I/O, so package trimtabtest can run both natively.
//
// Wherever a body or an object is asked for, any value with JSON tags will do, as the types of k8s.io/api are.
package trimtab

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
)

// Module is reconcile logic with a config of type C.
//
// The JSON tags of C give the config's schema. A field is required unless it has `omitempty` or `omitzero`.
// The tag `description` is shown by `trimtab inspect`.
type Module[C any] struct {
	// Name is the default name, and so the field manager.
	Name        string
	Version     string
	Description string
	// Describe says what the module touches under a config, or refuses the config.
	Describe func(config C) (Manifest, error)
	// Reconcile decides about one object. After an error the host waits for a change, unless it is a [Retry].
	Reconcile func(cx *Context, config C) (Plan, error)
}

// NoConfig is the config of a module that has none.
type NoConfig struct{}

// Retry marks an error that time may cure. The host tries again with backoff.
func Retry(err error) error {
	return retryError{err}
}

type retryError struct{ error }

// exports is a module with its config type erased. Each function gives the value of an answer.
type exports struct {
	info      func() (any, error)
	describe  func(config []byte) (any, error)
	reconcile func(cx *Context, config []byte) (any, error)
}

var registered exports

// Register makes this the module that the program exports. Call it from `init`, since `main` never runs.
func Register[C any](module Module[C]) {
	registered.info = func() (any, error) {
		return map[string]any{
			"name":         module.Name,
			"version":      module.Version,
			"description":  module.Description,
			"configSchema": schemaOf(reflect.TypeFor[C](), nil),
		}, nil
	}
	registered.describe = func(text []byte) (any, error) {
		var config C
		if err := json.Unmarshal(text, &config); err != nil {
			return nil, err
		}
		return module.Describe(config)
	}
	registered.reconcile = func(cx *Context, text []byte) (any, error) {
		var config C
		if err := json.Unmarshal(text, &config); err != nil {
			return nil, err
		}
		return module.Reconcile(cx, config)
	}
}

// answer gives the JSON of what call returns, or of its error or panic.
func answer(call func() (any, error)) (text []byte) {
	defer func() {
		if cause := recover(); cause != nil {
			text = failure(Retry(fmt.Errorf("it panicked%s: %v", authorsLine(), cause)))
		}
	}()
	if registered.info == nil {
		return failure(errors.New("no module is registered: call trimtab.Register from `init`"))
	}
	value, err := call()
	if err != nil {
		return failure(err)
	}
	return []byte(`{"ok":` + string(marshal(value)) + `}`)
}

func failure(err error) []byte {
	return marshal(map[string]any{"error": err.Error(), "retry": errors.As(err, &retryError{})})
}

// authorsLine names the innermost caller that is in neither the standard library nor this SDK.
func authorsLine() string {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for {
		frame, more := frames.Next()
		root, _, hasFolder := strings.Cut(frame.Function, "/")
		isLibrary := root == "trimtab.dev" || !hasFolder || !strings.Contains(root, ".")
		if strings.HasPrefix(frame.Function, "main.") || !isLibrary {
			return fmt.Sprintf(" at %s:%d", frame.File, frame.Line)
		}
		if !more {
			return ""
		}
	}
}

// marshal panics for a value that has no JSON, such as a channel. That is a bug in the module.
func marshal(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

// unmarshal is for what the host has written.
func unmarshal[T any](text []byte) T {
	var value T
	if err := json.Unmarshal(text, &value); err != nil {
		panic(err)
	}
	return value
}
