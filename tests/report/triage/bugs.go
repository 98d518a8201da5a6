// I indexes past an end, and N follows a nil pointer.
package main

import "os"

var nowhere *byte

//go:noinline
func index(input []byte) byte { return input[input[1]] }

//go:noinline
func follow() byte { return *nowhere }

func main() {
	input := make([]byte, 8)
	os.Stdin.Read(input)
	switch input[0] {
	case 'I':
		println(index(input))
	case 'N':
		println(follow())
	}
}
