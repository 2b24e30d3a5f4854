# The leaves of the random schemas. `example` lists the values to try, a valid one first.
{type: boolean, example: [true, false]}
---
{type: string, enum: [A, B], example: [A, B, C, ""]}
---
{type: string, minLength: 2, maxLength: 3, example: [ab, ééé, a, abcd]}
---
{type: string, maxLength: 8, pattern: '^\w+\d$', example: [a1, b2, é1, a, "a\"b"]}
---
{type: string, format: date-time, example: ["2026-01-01T00:00:00Z", "2026-01-01T01:00:00.5+01:00", "2026-01-01"]}
---
{type: string, format: ipv4, example: [10.0.0.1, 10.0.0.2, 10.0.0.256, "::1"]}
---
{type: string, anyOf: [{format: ipv4}, {format: ipv6}], example: [10.0.0.1, "::1", host]}
---
{type: string, format: no-such-format, not: {enum: [x]}, example: [a, b, x]}
---
{type: string, allOf: [{minLength: 2}, {pattern: ^a}], example: [ab, ac, a, b]}
---
{type: integer, format: int32, minimum: 1, maximum: 5, example: [1, 5, 0, 6, 3000000000]}
---
{type: integer, minimum: 0, exclusiveMinimum: true, multipleOf: 2, example: [2, 4, 0, 3]}
---
{type: integer, oneOf: [{maximum: 3}, {multipleOf: 3}], example: [1, 6, 3, 4]}
---
{type: number, maximum: 2.5, exclusiveMaximum: true, example: [1.5, 1, 2, 2.5, 12345678.5]}
---
{type: number, multipleOf: 0.1, example: [0.3, 1.7, 0.35, 1]}
---
{x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}], pattern: "%$", example: [1, 5%, x, 1.5]}
---
{x-kubernetes-preserve-unknown-fields: true, example: [1, x, {a: {b: 1}}, [1]]}
---
{type: object, example: [{}, {pruned: 1}]}
---
type: object
x-kubernetes-embedded-resource: true
x-kubernetes-preserve-unknown-fields: true
example:
  - {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {a: 1}}
  - {apiVersion: a.dev/v1, kind: Thing, metadata: {labels: {a: b}}}
  - {apiVersion: v1}
  - {apiVersion: v1, kind: Pod, metadata: {labels: {a: b c}}}
---
type: string
maxLength: 8
x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]
example: [a, b]
---
type: string
maxLength: 8
x-kubernetes-validations:
  - {rule: "self.startsWith('a')", messageExpression: "self == 'c' ? '' : 'not ' + self", message: no a}
example: [a, ab, b, c]
---
type: string
format: duration
maxLength: 8
x-kubernetes-validations: [{rule: self <= duration('1h')}]
example: [1h, 30m, 2h, 1d, soon]
---
type: string
format: date-time
x-kubernetes-validations: [{rule: self >= oldSelf}]
example: ["2026-01-01T00:00:00Z", "2026-01-01T00:30:00+01:00", "2027-01-01T00:00:00Z"]
---
type: integer
x-kubernetes-validations: [{rule: 6 / self >= 2}, {rule: self >= oldSelf}]
example: [1, 2, 3, 4, 0]
---
type: integer
x-kubernetes-validations: [{rule: self < 3 || oldSelf.orValue(0) == 2, optionalOldSelf: true}]
example: [1, 2, 3]
---
type: number
x-kubernetes-validations: [{rule: self / 2.0 < 1.0}]
example: [1, 1.5, 2]
---
x-kubernetes-int-or-string: true
x-kubernetes-validations: [{rule: "type(self) == int ? self > 0 : self == 'all'"}]
example: [1, all, 0, none]
