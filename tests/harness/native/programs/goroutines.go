// Go: goroutines, stacks that move, the collector, preemption by signal, and a fault that is a panic.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"sync/atomic"
)

var nowhere *int

func deep(depth int) int {
	if depth == 0 {
		return 0
	}
	return deep(depth-1) + depth%3
}

func survive() {
	defer func() { fmt.Println(recover() != nil) }()
	fmt.Println(*nowhere)
}

func main() {
	input, _ := io.ReadAll(os.Stdin)
	results := make(chan int)
	for i := 0; i < 8; i++ {
		go func(i int) { results <- deep(1000 * (i + len(input))) }(i)
	}
	sum := 0
	for i := 0; i < 8; i++ {
		sum += <-results
	}

	// The collector can stop this loop only with a signal.
	var state int32
	go func() {
		for atomic.StoreInt32(&state, 1); atomic.LoadInt32(&state) == 1; {
		}
	}()
	for atomic.LoadInt32(&state) == 0 {
		runtime.Gosched()
	}
	runtime.GC()
	atomic.StoreInt32(&state, 2)

	survive()
	fmt.Println(sum)
	os.Exit(len(input))
}
