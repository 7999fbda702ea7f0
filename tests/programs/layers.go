// Spins in leaf, which has no frame and so is missed by frame pointers, below middle and main.
package main

import "os"

//go:noinline
func leaf(value int) int {
	for i := 0; i < 100000000; i++ {
		value = value*31 + i
	}
	return value
}

//go:noinline
func middle(value int) int {
	return leaf(value) | 1
}

func main() {
	if middle(len(os.Args)) == 0 {
		os.Exit(1)
	}
}
