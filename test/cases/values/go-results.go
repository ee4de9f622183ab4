// about: Go's several results, padded structs, blank and escaping parameters, generics, values on the stack, and globals
// build: export GOCACHE="${TMPDIR:-/tmp}/sonde-cases-go"; go build -o fast "$SRC"; go build -gcflags='-N -l' -o slow "$SRC"
// sonde: trace 'a=main.split%return text $retval' 'b=main.padded $params total main.total' 'b2=main.padded%return $retval' 'c=main.skip last' 'd=main.first list n' 'e=main.named%return $retval.rest' -- ./fast
// values: [{"text":"left,right","$retval":{"0":"left","1":5,"2":true}},{"p":{"Flag":true,"Count":-9,"Name":"pad"},"pair":[4,5],"kept":6,"total":40,"main.total":40},{"$retval":{"0":[5,4],"1":6}},{"last":3},{"list":[8,9],"n":1},{"$retval.rest":2}]
// engines: kernel
// sonde: trace 'a=main.split%return text $retval' 'b=main.padded $params total' 'b2=main.padded%return $retval' 'c=main.skip last' 'd=main.first list n' 'e=main.named%return $retval.rest' -- ./slow
// values: [{"text":"left,right","$retval":{"0":"left","1":5,"2":true}},{"p":{"Flag":true,"Count":-9,"Name":"pad"},"pair":[4,5],"kept":6,"total":40},{"$retval":{"0":[5,4],"1":6}},{"last":3},{"list":[8,9],"n":1},{"$retval.rest":2}]
// engines: kernel
package main

import "fmt"

type record struct {
	Flag  bool
	Count int64
	Name  string
}

var total = 40
var escaped *int

//go:noinline
func split(text string) (string, int, bool) { return text[:4], len(text) - 5, true }

//go:noinline
func padded(p record, pair [2]int16, kept int) ([2]int16, int) {
	escaped = &kept
	total += len(p.Name)
	return [2]int16{pair[1], pair[0]}, kept
}

//go:noinline
func skip(_ int, _ string, last int) int { return last }

//go:noinline
func first[T any](list []T, n int) T { return list[n] }

//go:noinline
func named(a, b int) (whole, rest int) { return a / b, a % b }

func main() {
	fmt.Println(split("left,right"))
	fmt.Println(padded(record{true, -9, "pad"}, [2]int16{4, 5}, 6))
	fmt.Println(skip(1, "two", 3))
	fmt.Println(first([]int{8, 9}, 1))
	fmt.Println(named(17, 5))
}
