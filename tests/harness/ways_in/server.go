// Answers each connection on a loopback port with the size of its first line, and panics on "BUG".
package main

import (
	"bufio"
	"fmt"
	"net"
)

func handle(connection net.Conn) {
	defer connection.Close()
	line, _ := bufio.NewReader(connection).ReadString('\n')
	fmt.Fprintln(connection, "got", len(line))
	if line == "BUG" {
		panic(line)
	}
}

func main() {
	listener, problem := net.Listen("tcp", "127.0.0.1:47391")
	for problem == nil {
		var connection net.Conn
		if connection, problem = listener.Accept(); problem == nil {
			go handle(connection)
		}
	}
}
