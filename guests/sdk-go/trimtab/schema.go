package trimtab

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

type schema = map[string]any

// schemaOf gives the JSON Schema of what encoding/json reads into a type, inside the types in outer.
func schemaOf(of reflect.Type, outer []reflect.Type) schema {
	pointer := reflect.PointerTo(of)
	if slices.Contains(outer, of) || pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return schema{}
	}
	if pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return schema{"type": "string"}
	}

	outer = append(outer, of)
	switch kind := of.Kind(); {
	case kind == reflect.Pointer:
		return schemaOf(of.Elem(), outer)
	case kind == reflect.Struct:
		return structSchema(of, outer)
	case kind == reflect.Map:
		return schema{"type": "object", "additionalProperties": schemaOf(of.Elem(), outer)}
	case kind == reflect.String, of == reflect.TypeFor[[]byte]():
		return schema{"type": "string"}
	case kind == reflect.Slice, kind == reflect.Array:
		return schema{"type": "array", "items": schemaOf(of.Elem(), outer)}
	case kind == reflect.Bool:
		return schema{"type": "boolean"}
	case kind == reflect.Float32, kind == reflect.Float64:
		return schema{"type": "number"}
	case reflect.Int <= kind && kind <= reflect.Uint64:
		return schema{"type": "integer"}
	default:
		return schema{}
	}
}

func structSchema(of reflect.Type, outer []reflect.Type) schema {
	properties := schema{}
	var required []string
	for index := range of.NumField() {
		field := of.Field(index)
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "-" || !field.IsExported() && !field.Anonymous {
			continue
		}

		own := schemaOf(field.Type, outer)
		if inner, isStruct := own["properties"].(schema); isStruct && field.Anonymous && name == "" {
			maps.Copy(properties, inner)
			names, _ := own["required"].([]string)
			required = append(required, names...)
			continue
		}

		if name == "" {
			name = field.Name
		}
		if description := field.Tag.Get("description"); description != "" {
			own["description"] = description
		}
		properties[name] = own
		if !strings.Contains(options, "omit") {
			required = append(required, name)
		}
	}

	result := schema{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		result["required"] = required
	}
	return result
}
