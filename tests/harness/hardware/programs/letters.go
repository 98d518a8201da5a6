// Counts the letters A in its input on another goroutine, and panics if that starts with "!".
package main

import "os"

var runs int

//go:noinline
//go:nosplit
func count(text []byte) int {
	letters := 0
	for _, letter := range text {
		if letter == 'A' {
			letters++
		}
	}
	return letters
}

func main() {
	text := make([]byte, 64)
	size, _ := os.Stdin.Read(text)
	if text[0] == '!' {
		panic("as asked")
	}
	result := make(chan int)
	go func() { result <- count(text[:size]) }()
	runs++
	os.Exit(10*runs + <-result)
}
