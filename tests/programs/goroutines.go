// Goroutines that never yield, so that the runtime preempts them by a signal. ping and pong share no function.
package main

import "time"

var turns [2]int

//go:noinline
func pingLeaf() {
	for i := 0; i < 1000; i++ {
		turns[0]++
	}
}

//go:noinline
func pongLeaf() {
	for i := 0; i < 1000; i++ {
		turns[1]++
	}
}

func ping() {
	for {
		pingLeaf()
	}
}

func pong() {
	for {
		pongLeaf()
	}
}

func main() {
	go ping()
	go pong()
	go pong()
	time.Sleep(300 * time.Millisecond)
}
