// about: Go gives the reload of a value the line of a later use, which is no pass over that line
// build: GOCACHE="${TMPDIR:-/tmp}/sonde-cases-go" go build -o prog "$SRC"
// sonde: count main.mix main.below mixing=go-reloads.go:14 -- ./prog
// hits: {"main.mix":6,"main.below":22,"mixing":6}
// engines: kernel
package main

var sink int

//go:noinline
func out(v int) { sink = v }

func mix(a, b int) int {
	return a*b ^ 77
}

func below(i, n int) bool {
	return i*i < n
}

//go:noinline
func work(n, k int) {
	for i := 0; i < n; i++ {
		out(i)
	}
	for i := 1; below(i, n); i++ {
		out(i)
	}
	out(mix(n, k))
}

func main() {
	for round := 0; round < 6; round++ {
		work(round*5, round)
	}
}
