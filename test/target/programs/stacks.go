package main

type Cart struct{ n int }

//go:noinline
func leaf(n int) int { return n + 1 }

func price(n int) int { return leaf(n) + 1 }

//go:noinline
func (c *Cart) each() int { return price(c.n) * 3 }

func main() { println((&Cart{1}).each()) }
