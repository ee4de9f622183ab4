// about: Go's generics, wrappers and inlined copies are one function, and its lines count from its declaration
// build: GOCACHE="${TMPDIR:-/tmp}/sonde-cases-go" go build -o prog "$SRC"
// sonde: count big=main.Larger 'push=main.(*Stack).Push' area=main.Square.Area small=main.small line=main.scan:4 upper=strings.ToUpper -- ./prog
// hits: {"big":3,"push":2,"area":2,"small":4,"line":2,"upper":1}
// engines: kernel
// sonde: trace 'odd=go-generics-wrappers-and-lines.go:41 n' -- ./prog
// values: [{"n":4},{"n":4}]
// engines: kernel
package main

import (
	"fmt"
	"strings"
)

type Shape interface{ Area() int }
type Square struct{ side, spare int }
type Stack[T any] struct{ items []T }

//go:noinline
func (s Square) Area() int { return s.side * s.side }

//go:noinline
func (s *Stack[T]) Push(item T) { s.items = append(s.items, item) }

//go:noinline
func Larger[T int | string](a, b T) T {
	if a > b {
		return a
	}
	return b
}

var total int

//go:noinline
func scan(n int) {
	for i := 0; i < n; i++ {
		small(i)
		if i%2 == 1 {
			report(i)
		}
	}
}

func small(n int) { total += n }

//go:noinline
func report(n int) { fmt.Println(n) }

var shapes = []Shape{Square{3, 0}}
var larger = Larger[int]

func main() {
	fmt.Println(Larger(1, 2), Larger("a", "b"), larger(4, 3))
	var numbers Stack[int]
	var words Stack[string]
	numbers.Push(1)
	words.Push(strings.ToUpper("x"))
	fmt.Println(Square{2, 0}.Area(), shapes[0].Area())
	scan(4)
}
